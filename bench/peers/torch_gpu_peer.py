"""The workloads in PyTorch on a GPU: eager, replayed as CUDA graphs, or compiled and then replayed as CUDA graphs.

A graph holds several whole steps, with the gathering of their rows and a fused optimizer, and the host reads a loss
only after a run. Besides the workloads, a request may be "gpt2", for one step of GPT-2 124M in bf16 from host to
host, or "attention_BATCH_HEADS_LENGTH_WIDTH". On a CPU, where this only shows that the code runs, nothing is captured.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch_deep_peer as deep
import torch_peer as shallow
from peer import Trial, serve
from torch import Tensor, optim
from torch.nn import functional
from torch_peer import Columns, Workload

Function = Callable[..., Columns]
Wrapper = Callable[[Function], Function]
STEPS_IN_GRAPH, WARM_UPS = 16, 3
GPT2 = {
    "gpt2": (8, deep.GptSizes(width=768, heads=12, layers=12, vocabulary=50257, context=1024)),
    "gpt2-token": (1, deep.GptSizes(width=16, heads=1, layers=1)),
}


class Graphed:
    """Captures the function for each shape of its arguments. The next call overwrites the results."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.captures: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Columns, Columns]] = {}

    def capture(self, inputs: Columns) -> tuple[torch.cuda.CUDAGraph, Columns, Columns]:
        graph, stream, own = torch.cuda.CUDAGraph(), torch.cuda.Stream(), [x.to("cuda", copy=True) for x in inputs]
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):  # compiling, and making the optimizer's state, must come before the capture
            for _ in range(WARM_UPS):
                self.function(*own)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            outputs = self.function(*own)
        return graph, own, outputs

    def __call__(self, *inputs: Tensor) -> Columns:
        shapes = tuple(x.shape for x in inputs)
        if shapes not in self.captures:
            self.captures[shapes] = self.capture(inputs)
        graph, own, outputs = self.captures[shapes]
        for target, x in zip(own, inputs, strict=True):
            target.copy_(x)
        graph.replay()
        return outputs


def chunks(order: Tensor, batch: int) -> Iterator[Tensor]:
    """The rows of the steps in one graph, as [steps, batch]. A short last batch has its own."""
    whole = len(order) // batch * batch
    yield from order[:whole].view(-1, batch).split(STEPS_IN_GRAPH)
    if whole < len(order):
        yield order[None, whole:]


def stepping(step: Function, data: Columns, wrap: Wrapper) -> Function:
    def take_steps(chunk: Tensor) -> Columns:
        return [torch.stack([step(*(column[rows] for column in data))[0] for rows in chunk])]

    return wrap(take_steps)


def epochs(model: Workload, data: Columns, wrap: Wrapper) -> Callable[[], Tensor]:
    steps, count, device = stepping(model.train_step, data, wrap), len(data[0]), data[0].device
    is_one_batch = count == model.batch  # then a graph holds several epochs

    def run() -> Tensor:
        orders = [
            (torch.randperm if model.shuffle else torch.arange)(count, device=device) for _ in range(model.epochs)
        ]
        for order in [torch.cat(orders)] if is_one_batch else orders:
            for chunk in chunks(order, model.batch):
                losses = steps(chunk)[0]
        return losses[-1]

    return run


def mnist(model: Workload, data: Columns, wrap: Wrapper) -> Callable[[], Tensor]:
    model.epochs = 1
    train = epochs(model, [column[:48000] for column in data], wrap)
    validate = stepping(torch.no_grad()(model.eval_step), data, wrap)
    held_out = torch.arange(48000, len(data[0]), device=data[0].device)

    def run() -> Tensor:
        train()
        return torch.cat([validate(chunk)[0].clone() for chunk in chunks(held_out, model.batch)]).mean()

    return run


def dqn(model: Workload, data: Columns, wrap: Wrapper) -> Callable[[], Tensor]:
    """The host reads each action, as an environment would."""
    act, steps, device = wrap(model.act), stepping(model.train_step, data, wrap), data[0].device

    def run() -> Tensor:
        for seen in range(1, len(data[0]) + 1):
            act(data[0][seen - 1 : seen])[0].item()
            if seen >= model.batch:
                losses = steps(torch.randint(seen, (1, model.batch), device=device))[0]
        return losses[-1]

    return run


def ppo(model: Workload, data: Columns, wrap: Wrapper) -> Callable[[], Tensor]:
    def score(rollout: Columns) -> Columns:
        with torch.no_grad():
            return *rollout[:2], *model.advantages(*rollout)

    rollouts = list(shallow.batches(data, 1024, shuffle=False))
    scored = [column.clone() for column in score(rollouts[0])]
    train = epochs(model, scored, wrap)

    def run() -> Tensor:
        for rollout in rollouts:
            for target, column in zip(scored, score(rollout), strict=True):
                target.copy_(column)
            loss = train()
        return loss

    return run


def make_ready(model: Workload, device: torch.device, compiles: bool) -> None:
    model.to(device)
    for optimizer in (member for member in vars(model).values() if isinstance(member, optim.Optimizer)):
        for group in optimizer.param_groups:
            group.update(fused=True, capturable=device.type == "cuda")
    if compiles and isinstance(model, deep.Deep):
        model.compile(fullgraph=True, dynamic=False)
    elif compiles:  # up to `descend`, and so with the backward pass, but without the optimizer
        model.train_step = torch.compile(model.train_step, dynamic=False)


def gpt2_step(request: str, device: torch.device, compiles: bool, wrap: Wrapper) -> Trial:
    batch, sizes = GPT2[request]
    model = deep.Gpt(sizes)
    make_ready(model, device, compiles)
    tokens = [column[:batch] for column in model.data()]

    def step(x: Tensor, y: Tensor) -> Columns:
        model.optimizer.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
            (loss,) = model(x.to(device), y.to(device))
        torch.autograd.backward(loss)
        model.update()
        return [loss.detach()]

    wrapped = wrap(step)
    return Trial(lambda: float(wrapped(*tokens)[0]), repeats=3)


def attention(request: str, device: torch.device, wrap: Wrapper) -> Trial:
    shape = tuple(map(int, request.split("_")[1:]))
    *operands, upstream = (
        torch.randn(shape, device=device, dtype=torch.bfloat16, requires_grad=True) for _ in range(4)
    )

    def steps() -> Columns:
        for _ in range(STEPS_IN_GRAPH):
            mixed = functional.scaled_dot_product_attention(*operands, is_causal=True)
            gradients = torch.autograd.grad(mixed, operands, upstream)
        return gradients

    wrapped = wrap(steps)
    return Trial(lambda: float(wrapped()[0][0, 0, 0, 0]), steps=STEPS_IN_GRAPH)


def prepare(request: str, device: torch.device, mode: str) -> Trial:
    torch.manual_seed(0)
    torch.compiler.reset()  # workloads share code, which may be compiled only so many times
    wrap: Wrapper = Graphed if device.type == "cuda" and mode != "eager" else lambda function: function
    if request in GPT2:
        return gpt2_step(request, device, mode == "compile", wrap)
    if request.startswith("attention_"):
        return attention(request, device, wrap)
    model = {**shallow.WORKLOADS, **deep.WORKLOADS}[request]()
    make_ready(model, device, mode == "compile")
    data = [column.to(device) for column in model.data()]
    run = {"mnist": mnist, "dqn": dqn, "ppo": ppo}.get(request, epochs)(model, data, wrap)
    return Trial(lambda: float(run()), shallow.resetting(model, device))  # reading the loss waits for the work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "REQUEST RUNS".')
    parser.add_argument("--mode", choices=["eager", "graphs", "compile"], default="graphs")
    parser.add_argument("--device", type=torch.device, default="cuda", help="or cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.zeros(1, device=arguments.device)  # a device that is absent fails now, before any request
    torch.backends.cudnn.benchmark = True
    if arguments.mode == "compile":
        shallow.descend = torch.compiler.disable(shallow.descend)
    serve(f"PyTorch {torch.__version__}", partial(prepare, device=arguments.device, mode=arguments.mode))


if __name__ == "__main__":
    main()
