"""Times a step on a large embedding in nncc and with PyTorch's sparse gradients, and prints a Markdown table.

It needs a Python that has PyTorch, as `bench/run --embedding` provides. Python calls both sides, once for each step.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from contenders import output_of
from method import ROOT, Setup, artifact_folder, figure, pin, print_conditions, print_markdown

sys.path.insert(0, str(ROOT / "runtime" / "python"))
import nncc

ROWS, WIDTH, LOOKUPS, RATE = 1_000_000, 32, 256, 0.1
STEPS = 200  # of a turn, each on other rows
OPTIMIZERS = {"sgd": torch.optim.SGD, "sparse_adam": torch.optim.SparseAdam}

SOURCE = f"""#include <nncc/model.h>
NN_FUNCTION(step) {{
  nn_tensor found = nn_embedding("e", nn_input("ids", NN_I64, {LOOKUPS}), {ROWS}, {WIDTH});
  nn_OPTIMIZER("opt", nn_mean(nn_square(found)), .lr = {RATE});
}}
"""


def microseconds(step: Callable[[torch.Tensor], object], batches: list[torch.Tensor]) -> float:
    """On one thread it is the processor's time, which other processes hardly disturb."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    started = clock()
    for ids in batches:
        step(ids)
    return (clock() - started) / len(batches) * 1e6


def race(name: str, setup: Setup, folder: Path) -> list[str]:
    source, artifact = folder / f"{name}.c", folder / f"{name}.so"
    source.write_text(SOURCE.replace("OPTIMIZER", name))
    output_of(setup.programs / "nncc", source, *setup.flags, "-o", artifact)
    table = torch.nn.Embedding(ROWS, WIDTH, sparse=True)
    optimizer = OPTIMIZERS[name](table.parameters(), lr=RATE)

    def torch_step(ids: torch.Tensor) -> None:
        optimizer.zero_grad()
        table(ids).square().mean().backward()
        optimizer.step()

    with nncc.load(artifact, threads=setup.threads) as model:
        model.set("e.weight", table.weight.detach())
        turns = []
        for _ in range(setup.rounds):
            batches = list(torch.randint(ROWS, (STEPS, LOOKUPS)))
            turns.append((microseconds(model.functions["step"], batches), microseconds(torch_step, batches)))
        torch.testing.assert_close(torch.from_numpy(model.get("e.weight")), table.weight.detach())
    ours, theirs = map(min, zip(*turns, strict=True))
    return [f"`nn_{name}`", figure(ours), figure(theirs), f"{theirs / ours:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("flags", nargs="*", help="for nncc, after --")
    arguments = parser.parse_args()
    setup = Setup(arguments.build.resolve(), arguments.threads, arguments.rounds, arguments.flags)
    os.environ["NNCC_RUNTIME_LIBRARY"] = str(setup.build / "lib" / "libnncc_runtime.so")
    pin(setup)
    torch.set_num_threads(setup.threads)
    torch.manual_seed(0)
    with artifact_folder() as folder:
        rows = [race(name, setup, folder) for name in OPTIMIZERS]
    print_markdown([["Optimizer", "nncc, µs", "PyTorch, µs", "Ratio"], *rows])
    print_conditions(setup, f"PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
