"""Times convolutions of many kinds, each with both of its gradients, beside PyTorch in either memory format."""

from dataclasses import dataclass

import torch
from method import Setup
from peer import keep_freed_memory
from sweeps import Step, compiled, print_table, race, read_setup


@dataclass
class Case:
    input: tuple[int, ...]
    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0
    groups: int = 1
    transposed: bool = False

    @property
    def call(self) -> str:
        return f"conv{'_transpose' * self.transposed}{len(self.input) - 2}d"

    @property
    def weight(self) -> tuple[int, ...]:
        first, second = (self.input[1], self.channels) if self.transposed else (self.channels, self.input[1])
        return first, second // self.groups, *[self.kernel] * (len(self.input) - 2)

    def __str__(self) -> str:
        options = f"kernel {self.kernel}, stride {self.stride}, padding {self.padding}, groups {self.groups}"
        return f"{'x'.join(map(str, self.input))} to {self.channels}, {options}{', transposed' * self.transposed}"


CASES = [
    *(
        Case((rows, c, side, side), c, 3, 1, 1)
        for rows, c, side in [(8, 64, 56), (8, 256, 14), (2, 512, 7), (4, 8, 128)]
    ),
    Case((4, 20, 37, 37), 36, 3, 1, 1),
    Case((8, 32, 32, 32), 32, 5, 1, 2),
    Case((8, 64, 56, 56), 128, 3, 2, 1),
    Case((8, 64, 56, 56), 256, 1),
    Case((8, 256, 28, 28), 512, 1, 2),
    Case((2, 16, 24, 24, 24), 16, 3, 1, 1),
    # First layers, patch embeddings, and few channels.
    Case((8, 3, 224, 224), 64, 7, 2, 3),
    Case((8, 3, 224, 224), 16, 3, 2, 1),
    Case((8, 3, 224, 224), 64, 11, 4, 2),
    Case((8, 3, 224, 224), 192, 16, 16),
    Case((8, 3, 224, 224), 96, 4, 4),
    Case((32, 4, 84, 84), 32, 8, 4),
    Case((4, 64, 128, 128), 3, 3, 1, 1),
    Case((4, 3, 128, 128), 3, 5, 1, 2),
    Case((1, 1, 256, 256), 1, 7, 1, 3),
    # Depthwise and grouped.
    *(Case((8, 96, 56, 56), 96, kernel, stride, kernel // 2, 96) for kernel, stride in [(3, 1), (3, 2), (7, 1)]),
    Case((16, 240, 14, 14), 240, 5, 1, 2, 240),
    Case((8, 32, 56, 56), 64, 3, 1, 1, 32),
    *(Case((8, c, 28, 28), c, 3, stride, 1, groups) for c, stride, groups in [(128, 1, 32), (256, 1, 32), (128, 2, 8)]),
    Case((8, 48, 28, 28), 48, 5, 1, 2, 2),
    # Long windows, in both directions.
    Case((4, 1, 16000), 512, 10, 5),
    Case((4, 1, 16000), 64, 400, 160),
    Case((1, 1, 16000), 402, 400, 160, 200),
    Case((2, 1, 64000), 2, 256, 64),
    Case((4, 2, 16000), 4, 64, 16, 24),
    Case((1, 1, 32000), 16, 251, 1, 125),
    Case((1, 1, 32000), 1, 65, 1, 32),
    Case((1, 1, 40000), 1, 3, 2),
    Case((8, 256, 200), 256, 31, 1, 15, 256),
    Case((4, 64, 100), 1, 400, 160, transposed=True),
    Case((1, 402, 100), 1, 400, 160, 200, transposed=True),
    Case((2, 2, 1000), 1, 256, 64, transposed=True),
    Case((8, 128, 16, 16), 64, 4, 2, 1, transposed=True),
    Case((8, 32, 64, 64), 3, 4, 2, 1, transposed=True),
]


def source_of(case: Case) -> str:
    """The tensors are variables, whose layouts nncc chooses, as it does for a network's activations."""
    x, w = (", ".join(map(str, shape)) for shape in (case.input, case.weight))
    options = f".stride = {case.stride}, .padding = {case.padding}, .groups = {case.groups}"
    return f"""NN_FUNCTION(step) {{
  nn_tensor x = nn_param("x", nn_randn("first_x", {x})), w = nn_param("w", nn_randn("first_w", {w}));
  nn_tensor y = nn_functional_{case.call}(x, w, {options});
  nn_tensor loss = nn_sum(nn_square(y));
  nn_state("dx", nn_zeros({x}));
  nn_state("dw", nn_zeros({w}));
  nn_assign("dx", nn_grad(loss, x));
  nn_assign("dw", nn_grad(loss, w));
}}
"""


def torch_step(case: Case, channels_last: bool) -> Step:
    """It is spared the loss."""

    def tensor(shape: tuple[int, ...]) -> torch.Tensor:
        values = torch.randn(shape)
        return (values.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else values).requires_grad_()

    def convolve() -> torch.Tensor:
        y: torch.Tensor = getattr(torch, case.call)(x, w, None, case.stride, case.padding, groups=case.groups)
        return y

    x, w = tensor(case.input), tensor(case.weight)
    upstream = torch.randn_like(convolve())
    return lambda: torch.autograd.grad(convolve(), (x, w), upstream)


def time_case(case: Case, setup: Setup) -> list[str]:
    with compiled(source_of(case), setup) as model:
        return race(str(case), [model.step, torch_step(case, False), torch_step(case, True)], setup, 1e-3)


def main() -> None:
    setup = read_setup(__doc__)
    torch.set_num_threads(setup.threads)
    keep_freed_memory()
    heads = ["Convolution", "nncc, ms", "PyTorch, ms", "With channels_last, ms"]
    print_table(heads, [time_case(case, setup) for case in CASES], setup, f"PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
