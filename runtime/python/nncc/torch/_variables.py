"""A module's state_dict as variables of the model language: their keys, ties and globs."""

import contextlib
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import torch

from ._errors import ConversionError
from ._graph import MAX_RANK, TYPES, Key, Node, Word


@dataclass(eq=False)
class Variable:
    key: str
    tensor: torch.Tensor
    is_parameter: bool
    tied_keys: list[str] = field(default_factory=list)
    is_assigned: bool = False  # by the module itself

    @property
    def trains(self) -> bool:
        return self.is_parameter and self.tensor.requires_grad

    def definition(self) -> list[Node]:
        """The last node has the value. A loaded file replaces the zeros."""
        nodes = [Node("nn_zeros", [*self.tensor.shape])]
        if self.tensor.dtype != torch.float32:
            nodes.append(Node("nn_cast", [nodes[-1], Word(TYPES[self.tensor.dtype])]))
        function = "nn_param" if self.is_parameter else "nn_state"
        return [*nodes, Node(function, [Key(self.key), nodes[-1]], variables=frozenset([self.key]))]


@contextlib.contextmanager
def replaced_data(tensors: Iterable[torch.Tensor], copy: Callable[[torch.Tensor], torch.Tensor]) -> Iterator[None]:
    """Meanwhile the tensors hold copies, so that a run leaves their own values alone."""
    originals = [(tensor, tensor.data) for tensor in tensors]
    try:
        for tensor, data in originals:
            tensor.data = copy(data)
        yield
    finally:
        for tensor, data in originals:
            tensor.data = data


def place(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def end_of(tensor: torch.Tensor) -> int:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int(tensor.data_ptr() + (last + 1) * tensor.element_size())


def unfit(value: object) -> str:
    """Why an entry of a state_dict cannot be a variable."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return "is not a dense tensor"
    if torch.nn.parameter.is_lazy(value) or value.is_meta:
        return "has no values yet"
    if value.dtype not in TYPES:
        return f"is {value.dtype}" + "; convert the module with .float()" * value.is_floating_point()
    return "" if value.numel() and value.dim() <= MAX_RANK else f"has the shape {list(value.shape)}"


class Variables:
    def __init__(self, state: Mapping[str, torch.Tensor]) -> None:
        if problems := [f"{key} {why}" for key, value in state.items() if (why := unfit(value))]:
            raise ConversionError("the module's state cannot be held", problems)
        self.by_key: dict[str, Variable] = {}
        self._by_place: dict[tuple[object, ...], Variable] = {}
        for key, tensor in state.items():
            if variable := self.find(tensor):
                variable.tied_keys.append(key)
            else:
                is_parameter = isinstance(tensor, torch.nn.Parameter) and tensor.is_floating_point()
                self.by_key[key] = self._by_place[place(tensor)] = Variable(key, tensor, is_parameter)
        for first, second in itertools.pairwise(sorted(self, key=lambda variable: variable.tensor.data_ptr())):
            if second.tensor.data_ptr() < end_of(first.tensor):
                keys = f"{first.key} and {second.key}"
                raise ConversionError(
                    f"{keys} are different views of one memory; keep one, and take the view in forward"
                )

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.by_key.values())

    def find(self, tensor: torch.Tensor) -> Variable | None:
        return self._by_place.get(place(tensor))

    def values(self) -> dict[str, torch.Tensor]:
        return {key: variable.tensor.detach() for variable in self for key in (variable.key, *variable.tied_keys)}

    def glob_terms(self, keys: Collection[str]) -> list[str]:
        """Few terms that together match these parameters and no other."""
        parameters, left, terms = [v.key for v in self if v.is_parameter], dict.fromkeys(keys), []
        while left:
            key = next(iter(left))
            if re.search(r"[*,]|^[! ]| $", key):
                raise ConversionError(f"no glob can name the parameter {key!r}; rename it")
            for term in wider_terms(key):
                matched = list(filter(re.compile(".*".join(map(re.escape, term.split("*")))).fullmatch, parameters))
                if all(other in keys for other in matched) and (len(matched) > 1 or term == key):
                    break
            terms.append(term)
            left = {other: None for other in left if other not in set(matched)}
        return terms

    def declarations(self, bodies: Iterable[list[Node]]) -> list[Node]:
        """What a function starts with: variables that no call defines before their use, ties and frozen parameters."""
        first_defines: dict[str, bool] = {}
        for node in itertools.chain(*bodies):
            for key in node.variables | node.assigns:
                first_defines.setdefault(key, key in node.variables and node.mode is None)
        declared = []
        for variable in self:
            if not first_defines.get(variable.key):
                declared += variable.definition()
                declared[-1].type = "void"
        declared += [Node("nn_tie", [key, v.key], type="void") for v in self for key in v.tied_keys]
        frozen = self.glob_terms({v.key: None for v in self if v.is_parameter and not v.trains})
        return declared + [Node("nn_freeze", [term], type="void") for term in frozen]


def wider_terms(key: str) -> Iterator[str]:
    """From the widest to the key itself. Each keeps the first name, so as to leave a model file's own layers alone."""
    first, *rest = key.split(".")
    any_index = ["*" if part.isdigit() else part for part in rest]
    for length in range(len(rest) + 1):
        for parts in (any_index, rest):
            yield ".".join([first, *parts[:length], *["*"] * (length < len(rest))])
