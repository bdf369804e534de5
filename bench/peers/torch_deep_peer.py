"""The deep workloads in PyTorch, eager or under torch.compile. The names are those of the files under models/."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from timeit import timeit

import torch
from peer import Trial, keep_freed_memory, serve
from torch import Tensor, nn, optim
from torch.nn import functional
from torch_peer import Columns, Workload, make_trial


class Deep(Workload):
    """One epoch of random data. `forward` takes a batch, and gives the loss first."""

    epochs = 1
    optimizer: optim.Optimizer

    def update(self) -> None:
        self.optimizer.step()

    def train_step(self, x: Tensor, y: Tensor) -> Columns:
        self.optimizer.zero_grad()
        metrics = self(x, y)
        torch.autograd.backward(metrics[0])
        self.update()
        return [metric.detach() for metric in metrics]


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)  # and so is all that follows from it
    return layer


class Cnn(Deep):
    batch = 64

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(1, 32), nn.BatchNorm2d(32)
        self.conv2, self.bn2 = convolution(32, 64), nn.BatchNorm2d(64)
        self.fc1, self.fc2 = nn.Linear(64 * 7 * 7, 128), nn.Linear(128, 10)
        self.optimizer = optim.Adam(self.parameters(), 1e-3, fused=True)

    def data(self) -> Columns:
        return torch.randint(256, (1024, 1, 28, 28), dtype=torch.uint8), torch.randint(10, (1024,))

    def forward(self, pixels: Tensor, y: Tensor) -> Columns:
        x = functional.max_pool2d(self.bn1(self.conv1(pixels / 255)).relu_(), 2)
        x = functional.max_pool2d(self.bn2(self.conv2(x)).relu_(), 2)
        logits = self.fc2(self.fc1(x.flatten(1)).relu_())
        return functional.cross_entropy(logits, y), (logits.argmax(1) == y).float().mean()


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, stride=stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class Resnet(Deep):
    batch = 32

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(3, 32), nn.BatchNorm2d(32)
        self.layer1, self.layer2, self.layer3 = BasicBlock(32, 32, 1), BasicBlock(32, 64, 2), BasicBlock(64, 128, 2)
        self.fc = nn.Linear(128, 10)
        self.optimizer = optim.SGD(self.parameters(), 0.05, momentum=0.9, weight_decay=5e-4, fused=True)

    def data(self) -> Columns:
        return torch.rand(192, 3, 32, 32), torch.randint(10, (192,))

    def forward(self, x: Tensor, y: Tensor) -> Columns:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu_())))
        return (functional.cross_entropy(self.fc(functional.adaptive_avg_pool2d(x, 1).flatten(1)), y),)


@dataclass(frozen=True)
class GptSizes:
    width: int = 128
    heads: int = 4
    layers: int = 4
    vocabulary: int = 256
    context: int = 64


SMALL_GPT = GptSizes()


class Projection(nn.Module):
    """A linear layer as GPT-2 stores it: [in, out].

    PyTorch gives a product to MKL and a convolution to oneDNN, and on AMD's processors the second can be much faster.
    """

    as_convolution = False

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(0.02 * torch.randn(inputs, outputs)), nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        if not self.as_convolution:
            return torch.addmm(self.bias, x, self.weight)
        pixels = x.view(-1, SMALL_GPT.context, 1, x.shape[1]).permute(0, 3, 1, 2)
        return functional.conv2d(pixels, self.weight.T[:, :, None, None], self.bias).permute(0, 2, 3, 1).flatten(0, 2)


class TransformerBlock(nn.Module):
    """On [rows * context, width]."""

    def __init__(self, sizes: GptSizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict({"c_attn": Projection(width, 3 * width), "c_proj": Projection(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)})

    def forward(self, x: Tensor) -> Tensor:
        thirds = self.attn["c_attn"](self.ln_1(x)).chunk(3, 1)
        q, k, v = (
            third.view(-1, self.sizes.context, self.sizes.heads, x.shape[1] // self.sizes.heads).transpose(1, 2)
            for third in thirds
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.attn["c_proj"](mixed.transpose(1, 2).reshape(x.shape))
        x = x + self.mlp["c_proj"](functional.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))
        return x


class Transformer(nn.Module):
    def __init__(self, sizes: GptSizes) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(sizes.vocabulary, sizes.width), nn.Embedding(sizes.context, sizes.width)
        for table in (self.wte, self.wpe):
            nn.init.normal_(table.weight, std=0.02)
        self.h, self.ln_f = (
            nn.Sequential(*(TransformerBlock(sizes) for _ in range(sizes.layers))),
            nn.LayerNorm(sizes.width),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        x = (self.wte(tokens) + self.wpe.weight).flatten(0, 1)
        return functional.linear(self.ln_f(self.h(x)), self.wte.weight)


class Gpt(Deep):
    batch = 16

    def __init__(self, sizes: GptSizes = SMALL_GPT) -> None:
        super().__init__()
        self.sizes, self.transformer = sizes, Transformer(sizes)
        decayed = {"params": [p for p in self.parameters() if p.dim() == 2], "weight_decay": 0.01}
        spared = {"params": [p for p in self.parameters() if p.dim() == 1], "weight_decay": 0}
        self.optimizer = optim.AdamW([decayed, spared], 1e-3, fused=True)

    def data(self) -> Columns:
        return torch.randint(self.sizes.vocabulary, (2, 128, self.sizes.context)).unbind()

    def forward(self, x: Tensor, y: Tensor) -> Columns:
        return (functional.cross_entropy(self.transformer(x), y.flatten()),)

    def update(self) -> None:
        nn.utils.clip_grad_norm_(self.parameters(), 1, foreach=True)
        super().update()


WORKLOADS: dict[str, Callable[[], Deep]] = {"cnn": Cnn, "resnet": Resnet, "gpt": Gpt}


def choose_projections() -> None:
    """Keeps the way in which eager steps are faster here."""
    model = Gpt()
    batch = model.first_batch(model.data())

    def time_step(as_convolution: bool) -> tuple[float, bool]:
        Projection.as_convolution = as_convolution
        return timeit(lambda: model.train_step(*batch), number=1), as_convolution

    Projection.as_convolution = min(map(time_step, [False, True] * 10))[1]


def prepare(name: str, compiled: bool) -> Trial:
    if name == "gpt":
        choose_projections()
    torch.manual_seed(0)
    model = WORKLOADS[name]()
    if compiled:
        model.compile(fullgraph=True, dynamic=False)
    return make_trial(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "WORKLOAD RUNS".')
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    keep_freed_memory()
    serve(f"PyTorch {torch.__version__}", partial(prepare, compiled=arguments.compile))


if __name__ == "__main__":
    main()
