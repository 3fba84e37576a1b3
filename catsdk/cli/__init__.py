"""The `catsdk` command. A command's module is imported only when it runs."""

from catsdk.cli.root import main

__all__ = ["main"]
