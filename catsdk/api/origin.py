"""Where catsdk was installed from, which is where our plugins are taken from too."""

import json
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from catsdk import __version__
from catsdk.errors import PluginError

_GIVE_A_PATH = "Give the path of the plugin's folder or wheel instead"


def recorded_origin() -> dict[str, Any]:
    """The direct_url.json that the installer left; empty if it found catsdk by name."""
    # A checkout on sys.path also shows its egg-info, which has no such record.
    records = (found.read_text("direct_url.json") for found in distributions(name="catsdk"))
    return json.loads(next(filter(None, records), "{}"))


def source_of(plugin: str, origin: dict[str, Any]) -> list[str]:
    """The installer's arguments for one of our plugins, such as `fsi`: always a path or a URL."""
    url = origin.get("url", "")
    folder = PurePosixPath(origin.get("subdirectory", ""), "plugins", plugin)
    if vcs := origin.get("vcs_info"):
        return [f"{vcs['vcs']}+{url}@{vcs['commit_id']}#subdirectory={folder}"]
    if "dir_info" in origin:
        path = _local_path(url) / folder
        if not path.is_dir():
            raise PluginError(f"catsdk came from a checkout, but {path} is missing. {_GIVE_A_PATH}")
        return ["--editable", str(path)] if origin["dir_info"].get("editable") else [str(path)]
    if urlsplit(url).path.endswith(".whl"):
        return [_wheel_beside(url, plugin)]
    raise PluginError(
        f"catsdk was not installed from a checkout, a git URL or a wheel's path, so there is no "
        f"telling where catsdk-{plugin} is. {_GIVE_A_PATH}"
    )


def _wheel_beside(url: str, plugin: str) -> str:
    wheel = f"catsdk_{plugin}-{__version__}-py3-none-any.whl"
    if urlsplit(url).scheme != "file":
        return urljoin(url, wheel)
    path = _local_path(url).with_name(wheel)
    if not path.is_file():
        raise PluginError(f"catsdk came from a wheel, but {path} is not beside it. {_GIVE_A_PATH}")
    return str(path)


def _local_path(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))
