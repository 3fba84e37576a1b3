"""Reading and writing banks and responses: python -m tests.benchmarks.formats [--quick]

The peer reads no files, so the yardstick is polars parsing the same CSV, with no checks.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from catsdk import read_bank, read_responses, write_bank
from tests.benchmarks.timing import cpu_seconds, print_head, print_row
from tests.support import random_bank


def banks(folder, size):
    bank = random_bank(size, "2pl 3pl")
    for ending in "csv", "json", "parquet", "xlsx", "zip":
        path = folder / f"bank.{ending}"
        repeats = 3 if size < 10_000 else 1
        writing, _ = cpu_seconds(lambda path=path: write_bank(bank, path), repeats)
        reading, again = cpu_seconds(lambda path=path: read_bank(path), repeats)
        assert again == bank
        print_row(f"{size:,}", ending, f"{reading:.3f}", f"{writing:.3f}")


def write_long(path, people, items, each):
    rng = np.random.default_rng(0)
    asked = (rng.integers(items, size=(people, 1)) + 7 * np.arange(each)) % items
    columns = {
        "examinee_id": np.repeat(np.arange(people, dtype=np.int32), each),
        "item_id": asked.ravel().astype(np.int32),
        "score": rng.integers(2, size=people * each, dtype=np.int8),
    }
    pl.DataFrame(columns).write_csv(path)


def write_wide(path, people, items):
    scores = np.random.default_rng(0).integers(2, size=(people, items), dtype=np.int8)
    pl.DataFrame(scores).with_row_index("examinee_id").write_csv(path)


def measure_responses(path):
    seconds, responses = cpu_seconds(lambda: read_responses(path), 1)
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9
    bare, _ = cpu_seconds(lambda: pl.read_csv(path, infer_schema=False), 1)
    print_row(f"{len(responses):,}", path.stem, f"{seconds:.2f}", f"{bare:.2f}", f"{peak:.2f}")


def main(quick):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_head("Bank files, in CPU seconds", "Items", "Format", "Read", "Write")
        for size in (500,) if quick else (500, 100_000):
            banks(folder, size)
        write_wide(folder / "wide.csv", 100_000, 50)
        write_long(folder / "long.csv", 10_000 if quick else 220_000, 27_613, 87)
        print_head("Response files", "Answers", "Layout", "CPU s", "Parsing alone", "Peak GB")
        sys.stdout.flush()
        for layout in "wide", "long":  # each in a process of its own, for its peak memory
            command = [sys.executable, "-m", __spec__.name, "--read", folder / f"{layout}.csv"]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        measure_responses(Path(sys.argv[2]))
    else:
        main("--quick" in sys.argv)
