"""Install catsdk outside the checkout, as a user would, with no index to fall back on."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT

# pip reads "no build isolation = 0" as "do not isolate".
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_CONFIG_FILE": os.devnull}


def run(*command, cwd):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=inherited | OFFLINE, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree, as a repository of its own."""
    copy = tmp_path_factory.mktemp("source")
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "build", ".*")
    for folder in "catsdk", "itembanks", "plugins":
        shutil.copytree(ROOT / folder, copy / folder, ignore=litter)
    for name in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(ROOT / name, copy)
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]:
        run(*git, *step, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheels(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    projects = source, source / "plugins" / "fsi"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", *projects, cwd=folder)
    return folder


@pytest.fixture
def user(tmp_path):
    """Runs a program of a new environment, which borrows all our packages but catsdk's own."""
    home, borrowed = tmp_path / "environment", tmp_path / "borrowed"
    venv.create(home, symlinks=True)
    borrowed.mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if "catsdk" not in package.name and not package.name.startswith("torch"):
            (borrowed / package.name).symlink_to(package)
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    Path(paths["purelib"], "borrowed.pth").write_text(f"{borrowed}\n")
    return lambda program, *words: run(Path(paths["scripts"], program), *words, cwd=tmp_path)


def installed_plugins(user):
    found = json.loads(user("catsdk", "plugins", "list", "--json"))["plugins"]
    return {plugin["name"]: plugin["problem"] for plugin in found}


def test_the_wheel_holds_every_file(source, wheels):
    tracked = run("git", "ls-files", "catsdk", "itembanks", cwd=source).splitlines()
    expected = {name if name.startswith("catsdk/") else f"catsdk/{name}" for name in tracked}
    with zipfile.ZipFile(next(wheels.glob("catsdk-*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_demo_and_finds_its_plugins(origin, user, source, wheels, tmp_path):
    target = next(wheels.glob("catsdk-*.whl")) if origin == "wheel" else f"git+{source.as_uri()}"
    user("python", "-m", "pip", "install", "--no-compile", target)
    assert "adaptive" in user("catsdk", "demo")
    assert "<img" in (tmp_path / "catsdk-demo.html").read_text()

    user("catsdk", "plugins", "install", "fsi")
    assert installed_plugins(user) == {"catsdk": None, "catsdk-fsi": None}
    user("catsdk", "plugins", "uninstall", "fsi")
    assert installed_plugins(user) == {"catsdk": None}


def test_a_new_plugin_installs_and_passes_its_tests(user, wheels):
    user("python", "-m", "pip", "install", "--no-compile", next(wheels.glob("catsdk-*.whl")))
    user("catsdk", "plugins", "new", "my-pick")
    user("catsdk", "plugins", "install", "--editable", "catsdk-my-pick")
    assert installed_plugins(user) == {"catsdk": None, "catsdk-my-pick": None}
    assert " passed" in user("python", "-m", "pytest", "catsdk-my-pick")
