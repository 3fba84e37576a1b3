"""Public names that load their module on first use, so that importing stays quick."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_names(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], list[str]]:
    """A package's `__getattr__` and `__all__`, from the imports of its `_exports.py`.

    That file is what type checkers read, so the names are listed once for both.
    """
    source = Path(namespace["__file__"]).with_name("_exports.py").read_text(encoding="utf-8")
    home_of = {
        alias.name: statement.module or ""
        for statement in ast.parse(source).body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = getattr(import_module(home_of[name]), name)
        return namespace[name]

    return load, sorted(home_of)
