"""Times MLPs whose sizes and batches fit no vector or tile, with Adam and cross-entropy, beside PyTorch and JAX."""

from itertools import pairwise
from typing import Any

import jax
import numpy as np
import optax
import torch
from method import Setup
from sweeps import Step, compiled, print_table, race, read_setup

STEPS = 50  # of a run, which is one epoch
MLPS = [
    (37, [101, 173, 131, 7]),
    (97, [211, 257, 113, 11]),
    (129, [67, 299, 201, 3]),
    (13, [150, 150, 150, 10]),
    (251, [300, 107, 283, 17]),
]


def source_of(batch: int, widths: list[int]) -> str:
    hidden = "".join(f'  x = nn_relu(nn_linear("fc{i}", x, {width}));\n' for i, width in enumerate(widths[1:-1]))
    return f"""NN_FUNCTION(train_step) {{
  nn_dim rows = nn_batch({batch});
  nn_tensor x = nn_input("x", NN_F32, rows, {widths[0]}), y = nn_input("y", NN_I64, rows);
{hidden}  nn_tensor loss = nn_cross_entropy(nn_linear("head", x, {widths[-1]}), y);
  nn_adam("opt", loss);
  nn_output("loss", loss);
}}
"""


def torch_run(widths: list[int], x: Any, y: Any) -> Step:
    layers = [layer for sizes in pairwise(widths) for layer in (torch.nn.Linear(*sizes), torch.nn.ReLU())]
    net = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(net.parameters(), fused=True)

    def run() -> None:
        for rows, labels in zip(torch.from_numpy(x), torch.from_numpy(y), strict=True):
            optimizer.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(net(rows), labels))
            optimizer.step()

    return run


def jax_run(widths: list[int], x: Any, y: Any) -> Step:
    """All the steps are one compiled loop."""
    random, optimizer = np.random.default_rng(0), optax.adam(1e-3)
    first = [(jax.numpy.array(random.normal(0, a**-0.5, (a, b))), jax.numpy.zeros(b)) for a, b in pairwise(widths)]

    def loss(layers: Any, rows: Any, labels: Any) -> Any:
        for i, (weight, bias) in enumerate(layers):
            rows = (jax.nn.relu(rows) if i else rows) @ weight + bias
        return optax.softmax_cross_entropy_with_integer_labels(rows, labels).mean()

    def step(state: Any, batch: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(state[0], *batch)
        updates, moments = optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), value

    epoch, data = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)), jax.device_put((x, y))
    state = first, optimizer.init(first)
    return lambda: jax.block_until_ready(epoch(state, data))


def time_mlp(batch: int, widths: list[int], setup: Setup) -> list[str]:
    random = np.random.default_rng(0)
    x = random.standard_normal((STEPS, batch, widths[0]), np.float32)
    y = random.integers(widths[-1], size=(STEPS, batch))
    with compiled(source_of(batch, widths), setup) as model:
        data = {"x": x.reshape(-1, widths[0]), "y": y.ravel()}
        runs = [lambda: model.fit("train_step", **data), torch_run(widths, x, y), jax_run(widths, x, y)]
        return race(f"{'-'.join(map(str, widths))}, batch {batch}", runs, setup, STEPS * 1e-6)


def main() -> None:
    setup = read_setup(__doc__)
    torch.set_num_threads(setup.threads)
    rows = [time_mlp(batch, widths, setup) for batch, widths in MLPS]
    versions = f"PyTorch {torch.__version__}", f"JAX {jax.__version__}"
    print_table(["MLP", "nncc, µs a step", "PyTorch, µs", "JAX, µs"], rows, setup, *versions)


if __name__ == "__main__":
    main()
