"""What the scripts that record PyTorch share. They compute in float64, on values that recording.c repeats."""

import math
from pathlib import Path

import torch

torch.set_default_dtype(torch.float64)


def sample(name, shape, dtype=torch.float64, first=0):
    k = torch.arange(first, first + math.prod(shape)).reshape(shape)
    residue = (131 * sum(name.encode()) + 389 * k + 7 * k * k) % 1009
    return (residue - 504.5) / 256 if dtype.is_floating_point else (residue % 3).to(dtype)


def fill(module, prefix, scale=1.0):
    with torch.no_grad():
        for name, parameter in module.named_parameters():
            parameter.copy_(scale * sample(prefix + name, parameter.shape))


def write(file, lines, script):
    head = f"// Written by {Path(script).name} with PyTorch {torch.__version__.split('+')[0]}. Do not edit.\n"
    Path(script).with_name(file).write_text(head + "\n".join(lines) + "\n")
