"""Times a step on a large embedding in nncc and with PyTorch's sparse gradients, and prints a Markdown table.

It needs a Python that has PyTorch, as `bench/run --embedding` provides. Python calls both sides, once for each step.
"""

import time
from collections.abc import Callable

import torch
from method import Setup, figure, print_conditions, print_markdown
from sweeps import compiled, read_setup

ROWS, WIDTH, LOOKUPS, RATE = 1_000_000, 32, 256, 0.1
STEPS = 200  # of a turn, each on other rows
OPTIMIZERS = {"sgd": torch.optim.SGD, "sparse_adam": torch.optim.SparseAdam}

SOURCE = f"""NN_FUNCTION(step) {{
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


def race(name: str, setup: Setup) -> list[str]:
    table = torch.nn.Embedding(ROWS, WIDTH, sparse=True)
    optimizer = OPTIMIZERS[name](table.parameters(), lr=RATE)

    def torch_step(ids: torch.Tensor) -> None:
        optimizer.zero_grad()
        table(ids).square().mean().backward()
        optimizer.step()

    with compiled(SOURCE.replace("OPTIMIZER", name), setup) as model:
        model.set("e.weight", table.weight.detach())
        turns = []
        for _ in range(setup.rounds):
            batches = list(torch.randint(ROWS, (STEPS, LOOKUPS)))
            turns.append((microseconds(model.functions["step"], batches), microseconds(torch_step, batches)))
        torch.testing.assert_close(torch.from_numpy(model.get("e.weight")), table.weight.detach())
    ours, theirs = map(min, zip(*turns, strict=True))
    return [f"`nn_{name}`", figure(ours), figure(theirs), f"{theirs / ours:.1f}x"]


def main() -> None:
    setup = read_setup(__doc__)
    torch.set_num_threads(setup.threads)
    torch.manual_seed(0)
    rows = [race(name, setup) for name in OPTIMIZERS]
    print_markdown([["Optimizer", "nncc, µs", "PyTorch, µs", "Ratio"], *rows])
    print_conditions(setup, f"PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
