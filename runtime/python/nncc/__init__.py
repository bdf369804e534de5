"""Runs the models that nncc compiles, on NumPy arrays. docs/python.md is the manual."""

from ._function import Function, History
from ._group import Group, GroupError, load_many
from ._library import Error
from ._model import Model, UnmatchedKeys, load
from ._tensor import Tensor

__all__ = [
    "Error",
    "Function",
    "Group",
    "GroupError",
    "History",
    "Model",
    "Tensor",
    "UnmatchedKeys",
    "load",
    "load_many",
]
