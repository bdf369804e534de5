"""Writes the converter's files, so that a failure leaves earlier ones as they were."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import safetensors.torch
import torch

METADATA = {"format": "pt", "writer": "nncc.torch"}


def replace_file(path: Path, write: Callable[[Path], object]) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write(Path(folder, path.name))
        os.replace(Path(folder, path.name), path)


def write_weights(path: Path, state: Mapping[str, torch.Tensor]) -> None:
    """Tied keys are each written, as in a state_dict."""
    copies = {key: value.cpu().clone(memory_format=torch.contiguous_format) for key, value in state.items()}
    replace_file(path, lambda temporary: temporary.write_bytes(safetensors.torch.save(copies, METADATA)))


def weights_beside(path: Path) -> Path:
    """The user did not name this file, so it may replace only an earlier conversion's."""
    weights = path.with_suffix(".safetensors")
    if weights.exists():
        with contextlib.suppress(safetensors.SafetensorError), safetensors.safe_open(weights, "pt") as file:
            if file.metadata() == METADATA:
                return weights
        raise FileExistsError(f"{weights} is not from an earlier conversion; move it, or rename {path.name}")
    return weights


def check_folders(*paths: Path) -> None:
    """Before the work, which may take minutes."""
    for path in paths:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if len({path.resolve() for path in paths}) < len(paths):
        raise FileExistsError(f"two of the files to write are the same: {', '.join(map(str, paths))}")
