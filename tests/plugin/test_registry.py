import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest

from catsdk import PluginError
from catsdk.plugin import hookimpl
from catsdk.plugin.registry import Registry


def plugin_offering(**selectors):
    class Plugin:
        @hookimpl
        def catsdk_selectors(self):
            return selectors

    return Plugin()


@pytest.mark.parametrize(
    "source",
    [
        "import a_module_that_is_absent",
        "raise SystemExit(1)",
        "from catsdk.plugin import hookimpl\n@hookimpl\ndef catsdk_selectors(): return 1 / 0",
        "from catsdk.plugin import hookimpl\n@hookimpl\ndef catsdk_selecters(): return {}",
    ],
)
def test_a_broken_plugin_is_named_and_disables_only_itself(source, tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    registry = Registry([EntryPoint("catsdk-faulty", "faulty", "catsdk")])
    assert list(registry.broken) == ["catsdk-faulty"]
    assert registry.load("selectors", "mepv").__name__ == "LeastPosteriorVariance"
    with pytest.raises(PluginError, match="the plugin catsdk-faulty is broken"):
        registry.load("selectors", "faulty")


def test_a_plugin_that_breaks_when_it_is_first_used_is_named():
    registry = Registry()
    registry.register(plugin_offering(late="a_module_that_is_absent:Selector"), "acme")
    with pytest.raises(PluginError, match="acme is broken: ModuleNotFoundError"):
        registry.load("selectors", "late")


def test_a_missing_plugin_gets_its_command():
    with pytest.raises(PluginError, match="Run: catsdk plugins install polytomous"):
        Registry().load("models", "grm")


def test_a_clash_names_both_plugins():
    registry = Registry()
    registry.register(plugin_offering(mepv=object), "acme")
    with pytest.raises(PluginError, match="catsdk and acme both offer the selector 'mepv'"):
        registry.load("selectors", "mepv")


def test_importing_and_help_load_nothing_heavy():
    program = (
        "import catsdk, sys\nfrom catsdk.cli import main\nmain(['--help'], standalone_mode=False)\n"
        "assert not {'numba', 'torch', 'numpy', 'polars'} & set(sys.modules)"
    )
    assert b"simulate" in subprocess.check_output([sys.executable, "-c", program])
