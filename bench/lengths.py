"""Times a small BERT whose length varies beside one compiled for each length, and prints a Markdown table."""

import json
from pathlib import Path

from contenders import output_of, say
from method import ROOT, Setup, artifact_folder, figure, pin, print_conditions, print_markdown

MODEL = ROOT / "bench/models/bert.c"
LENGTHS = [16, 48, 128]  # the model's limit is 128


def compile_bert(setup: Setup, artifact: Path, *flags: str) -> Path:
    output_of(setup.programs / "nncc", MODEL, *setup.flags, *flags, "-o", artifact)
    say(f"Compiled {artifact.stem}")
    return artifact


def take_turn(setup: Setup, best: dict[str, float], artifact: Path, *flags: str) -> None:
    """Lowers the milliseconds of each function in `best`."""
    printed = output_of(
        setup.programs / "nncc-bench", "--json", f"--threads={setup.threads}", "--runs=1", *flags, artifact
    )
    for record in json.loads(printed):
        ms = record["call_us"] / 1000
        best[record["function"]] = min(ms, best.get(record["function"], ms))


def compare_lengths(lengths: list[int], setup: Setup) -> None:
    pin(setup)
    table = [["Function", "Length", "Fixed, ms", "Dynamic, ms", "Dynamic over fixed"]]
    with artifact_folder() as folder:
        for_any = compile_bert(setup, folder / "bert.so")
        for length in lengths:
            for_one = compile_bert(setup, folder / f"bert_{length}.so", f"-DLENGTH={length}")
            fixed: dict[str, float] = {}
            dynamic: dict[str, float] = {}
            for _ in range(setup.rounds):
                take_turn(setup, fixed, for_one)
                take_turn(setup, dynamic, for_any, f"--size=length={length}")
            for name, ms in dynamic.items():
                table.append([f"`{name}`", str(length), figure(fixed[name]), figure(ms), f"{ms / fixed[name]:.2f}x"])
    print_markdown(table)
    print_conditions(setup)
