"""Times an LSTM as a loop beside the same one unrolled, and prints a Markdown table."""

import time
from pathlib import Path

from contenders import output_of, say
from lengths import take_turn
from method import ROOT, Setup, artifact_folder, figure, pin, print_conditions, print_markdown

MODEL = ROOT / "bench/models/lstm.c"
CASES = [(64, 32, 200), (256, 1, 50), (64, 32, 1000)]  # width, batch and steps
MOST_UNROLLED_STEPS = 200


def seconds_to_compile(setup: Setup, artifact: Path, *flags: str) -> float:
    started = time.perf_counter()
    output_of(setup.programs / "nncc", MODEL, *setup.flags, *flags, "-o", artifact)
    say(f"Compiled {artifact.stem}")
    return time.perf_counter() - started


def compare_recurrent(setup: Setup) -> None:
    pin(setup)
    table = [["Width", "Batch", "Steps", "Loop: compile, s", "Step, ms", "Unrolled: compile, s", "Step, ms"]]
    with artifact_folder() as folder:
        for width, batch, steps in CASES:
            sizes = [f"-DWIDTH={width}", f"-DBATCH={batch}", f"-DSTEPS={steps}"]
            forms = {folder / "loop.so": sizes}
            if steps <= MOST_UNROLLED_STEPS:
                forms[folder / "unrolled.so"] = [*sizes, "-DUNROLLED"]
            seconds = {artifact: seconds_to_compile(setup, artifact, *flags) for artifact, flags in forms.items()}
            best: dict[Path, dict[str, float]] = {artifact: {} for artifact in forms}
            for _ in range(setup.rounds):
                for artifact in forms:
                    take_turn(setup, best[artifact], artifact)
            figures = [figure(x) for artifact in forms for x in (seconds[artifact], best[artifact]["train_step"])]
            table.append([str(width), str(batch), str(steps), *figures, "", ""][: len(table[0])])
    print_markdown(table)
    print_conditions(setup)
