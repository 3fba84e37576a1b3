"""Runs the examples of a page of the docs.

`python` blocks share one namespace and `sh` blocks one shell. A block with a `title="NAME"` is
written to that file. Others, such as `console`, are only shown.
"""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

_BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
# Blocks arrive on one pipe and are acknowledged on another, so that commands keep their own.
_SHELL = 'set -eo pipefail; while read -r -d "" -u $0 block; do eval "$block"; echo >&$1; done'


def blocks(page):
    """(language, title, text) of those that do something."""
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in found if block[0] in ("python", "sh") or block[1]]


def run_examples(page, folder, **variables):
    """In a process of its own. Gives what was printed."""
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(
            [sys.executable, __file__, page],
            cwd=folder,
            env=os.environ | {"PATH": path} | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        process.wait(600)
    finally:
        with suppress(ProcessLookupError):  # whatever the page left running
            os.killpg(process.pid, signal.SIGKILL)
    printed = (folder / "output.txt").read_text()
    assert process.returncode == 0, printed
    return printed


def _run(page):
    (take, give), (hear, tell) = os.pipe(), os.pipe()
    subprocess.Popen(["bash", "-c", _SHELL, str(take), str(tell)], pass_fds=(take, tell))
    os.close(tell)
    namespace = {"__name__": "__main__"}
    for language, title, text in blocks(page):
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, f"{page.name}: {text[:40]!r}", "exec"), namespace)
        else:
            os.write(give, f"{text}\0".encode())
            assert os.read(hear, 1), f"this failed:\n{text}"


if __name__ == "__main__":
    sys.path[0] = ""
    _run(Path(sys.argv[1]))
