"""A full-size model in PyTorch, eager or under torch.compile; or its conversion for nncc."""

import argparse
import json
import time
from pathlib import Path
from unittest import mock

import full_size
import numpy as np
import torch
from peer import Trial, keep_freed_memory, serve


def prepare(name: str, compiled: bool) -> Trial:
    module, inputs, labels = full_size.make(name)
    if inputs.dim() == 4:
        for parameter in module.parameters():
            parameter.data = parameter.data.to(memory_format=torch.channels_last) if parameter.dim() == 4 else parameter
        inputs = inputs.to(memory_format=torch.channels_last)
    optimizer = full_size.optimizer(module)

    def forward() -> torch.Tensor:
        return full_size.loss(module(inputs), labels)

    find_loss = torch.compile(forward, dynamic=False) if compiled else forward

    def step() -> float:
        optimizer.zero_grad()
        loss = find_loss()
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.item()

    return Trial(step)


def convert(name: str, folder: Path, flags: list[str]) -> None:
    """Writes the artifact, its weights and the batch. Prints the seconds that nncc took, without torch.export's."""
    import nncc.torch
    from nncc.torch import _build

    seconds = []

    def timed_build(source: Path, artifact: Path, flags: list[str]) -> None:
        started = time.perf_counter()
        _build.build(source, artifact, flags)
        seconds.append(time.perf_counter() - started)

    module, inputs, labels = full_size.make(name)
    training = (labels,), full_size.loss, full_size.optimizer(module)
    with mock.patch("nncc.torch._compile.build", timed_build):
        nncc.torch.compile(module, (inputs,), *training, flags=flags, output=folder / f"{name}.so", check=False)
    np.savez(folder / f"{name}.npz", inputs.numpy(), labels.numpy())
    print(json.dumps(sum(seconds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "MODEL RUNS", unless it converts.')
    parser.add_argument("model", choices=full_size.MODELS)
    parser.add_argument("flags", nargs="*", help="for nncc, after --")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--convert", type=Path, metavar="FOLDER")
    arguments = parser.parse_intermixed_args()
    if arguments.convert:
        convert(arguments.model, arguments.convert, arguments.flags)
        return
    torch.set_num_threads(arguments.threads)
    with torch.device("meta"):  # imports its library, whose memory does not count
        full_size.make(arguments.model)
    keep_freed_memory()
    serve(f"PyTorch {torch.__version__}", lambda name: prepare(name, arguments.compile))


if __name__ == "__main__":
    main()
