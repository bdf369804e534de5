"""Turns a PyTorch module into an artifact, or into C. docs/converter.md is the manual."""

try:
    import safetensors  # noqa: F401
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"nncc.torch needs {error.name}; install nncc[torch]", name=error.name) from error

from ._compile import compile, state_dict
from ._convert import convert
from ._errors import ConversionError

__all__ = ["ConversionError", "compile", "convert", "state_dict"]
