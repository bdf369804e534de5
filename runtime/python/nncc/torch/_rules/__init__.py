"""What each of PyTorch's operators becomes. docs/converter.md says how to add a rule."""

from . import activations, creation, elementwise, indexing, layers, losses, reductions, sequences, shapes, windows
from .rule import RULES, Call, Index, Operation, Option

__all__ = [
    "RULES",
    "Call",
    "Index",
    "Operation",
    "Option",
    "activations",
    "creation",
    "elementwise",
    "indexing",
    "layers",
    "losses",
    "reductions",
    "sequences",
    "shapes",
    "windows",
]
