"""For the scripts that time nncc and its peers in one process. bench/run gives them a Python that has the peers."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nncc
from contenders import output_of
from method import ROOT, Setup, artifact_folder, figure, pin, print_conditions, print_markdown

TURN_SECONDS = 0.02
Step = Callable[[], object]


def read_setup(description: str | None) -> Setup:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("flags", nargs="*", help="for nncc, after --")
    arguments = parser.parse_args()
    setup = Setup(arguments.build.resolve(), arguments.threads, arguments.rounds, arguments.flags)
    pin(setup)
    return setup


@contextmanager
def compiled(source: str, setup: Setup) -> Iterator[Any]:
    with artifact_folder() as folder:
        (folder / "model.c").write_text(f"#include <nncc/model.h>\n{source}")
        output_of(setup.programs / "nncc", folder / "model.c", *setup.flags, "-o", folder / "model.so")
        with nncc.load(folder / "model.so", threads=setup.threads) as model:
            yield model


def best_seconds(step: Step) -> float:
    best, end = float("inf"), time.perf_counter() + TURN_SECONDS
    while (started := time.perf_counter()) < end:
        step()
        best = min(best, time.perf_counter() - started)
    return best


def race(name: str, steps: list[Step], setup: Setup, unit: float) -> list[str]:
    """A row of the table. nncc's step is the first."""
    for step in steps:
        step()
    turns = [[best_seconds(step) for step in steps] for _ in range(setup.rounds)]
    ours, *theirs = map(min, zip(*turns, strict=True))
    return [name, *(figure(seconds / unit) for seconds in (ours, *theirs)), f"{min(theirs) / ours:.2f}x"]


def print_table(heads: list[str], rows: list[list[str]], setup: Setup, *versions: str) -> None:
    print_markdown([[*heads, "Over the better"], *rows])
    print_conditions(setup, *versions)
