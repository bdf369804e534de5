"""Runs an exported graph on fake tensors, and records each operator as calls of the model language.

An operator goes to its rule if it has one. Otherwise PyTorch decomposes it, and the parts come back here."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from ._aliasing import Cell, Value, View, shares_memory
from ._constants import SYMBOLIC, Recipe, symbols_in
from ._errors import Unsupported
from ._graph import TYPES, Group, Node, Size, Word
from ._rules import RULES, Call, Index, Operation, Option
from ._shapes import SHAPES
from ._tensors import Tensors, formula, shape_of, unfit

aten = torch.ops.aten

BY_VALUE = (DataDependentOutputException, DynamicOutputShapeException)
QUERIES = """device dim layout is_contiguous is_same_size size stride sym_is_contiguous sym_numel sym_size
sym_storage_offset sym_stride is_non_overlapping_and_dense is_strides_like_format"""
ASSERTIONS = "_assert_tensor_metadata _assert_async _linalg_check_errors"  # they have no result
IN_PLACE = re.compile("[^_]_$")
OUT_OF_PLACE = {"normal_": "normal_functional", "_index_put_impl_": "index_put"}


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def with_defaults(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """All of an operator's positional arguments by position, and the others by name."""
    schema = operator._schema.arguments
    rest = {argument.name: kwargs.get(argument.name, argument.default_value) for argument in schema[len(args) :]}
    by_position = [rest.pop(argument.name) for argument in schema[len(args) :] if not argument.kwarg_only]
    return [*args, *by_position], rest


class Lowering(TorchDispatchMode):
    def __init__(self, tensors: Tensors, trials: Callable[[frozenset[Any]], list[dict[Any, int]]]) -> None:
        super().__init__()
        self.tensors, self._trials = tensors, trials
        self._active: list[Any] = []

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        if name in QUERIES.split():
            return operator(*args, **kwargs)
        if name in ASSERTIONS.split():
            return None
        if operator._schema.is_mutable and (IN_PLACE.search(name) or "out" in kwargs):
            return self._in_place(operator, args, kwargs)
        recipes = self._recipes(operator, args, kwargs)
        try:
            with self._entered(operator):
                result = self._lower(operator, args, kwargs)
        except BY_VALUE:
            if not recipes or symbols_in(recipes):
                raise
            return self._evaluated(operator, recipes)
        # Whether a float lies just below or at a whole number depends on the last bit of a logarithm, say.
        folds = bool(recipes) and any(
            tensor.is_floating_point() or self.tensors.value(tensor).folded for tensor in tensors_in(args)
        )
        for k, leaf in enumerate(pytree.tree_leaves(result) if recipes else ()):
            if isinstance(leaf, torch.Tensor) and not any(leaf is tensor for tensor in tensors_in(args)):
                recipe = Recipe(operator, recipes, k, symbols_in(recipes))
                self.tensors.remember(leaf, recipe, fold=folds and leaf.dtype in (torch.int32, torch.int64))
        return result

    @contextlib.contextmanager
    def _entered(self, operator: Any) -> Iterator[None]:
        self._active.append(operator)
        try:
            yield
        finally:
            self._active.pop()

    def _recipes(self, operator: Any, args: Any, kwargs: Any) -> Any:
        """The arguments with a recipe for each tensor, if the result is a constant."""
        unsettled = torch.Tag.nondeterministic_seeded in operator.tags or "empty" in operator.__name__
        tensors = tensors_in((args, kwargs))
        if unsettled or operator._schema.is_mutable or not all(map(self.tensors.recipe, tensors)):
            return None
        return pytree.tree_map_only(torch.Tensor, self.tensors.recipe, (args, kwargs))

    def _evaluated(self, operator: Any, recipes: Any) -> Any:
        def fake(values: torch.Tensor) -> torch.Tensor:
            return self.tensors.bind(Cell(torch.empty(values.shape, dtype=values.dtype), self.tensors.constant(values)))

        (result,) = Recipe(lambda *args, **kwargs: Group((operator(*args, **kwargs),)), recipes).evaluate({}).items
        return pytree.tree_map_only(torch.Tensor, fake, result)

    def _lower(self, operator: Any, args: Any, kwargs: Any) -> Any:
        rule = RULES.get(operator) or RULES.get(operator.overloadpacket)
        if rule:
            out = SHAPES.get(operator, operator)(*args, **kwargs)
            if args and out is args[0]:
                out = aten.alias(out)
            if problem := unfit(tensors_in(out)[0]) if not isinstance(out, list) else "":
                return self._refused(operator, args, kwargs, problem, out)
            positional, named = with_defaults(operator, args, kwargs)
            try:
                with self:
                    answer = rule(Operation(operator, out, self.tensors, self._trials), *positional, **named)
            except Unsupported as reason:
                return self._refused(operator, args, kwargs, str(reason), out)
            if answer is not NotImplemented:
                return self._bound(operator, args, kwargs, out, answer)
        # A decomposition may end in a primitive that is defined by the very operator.
        if self._active.count(operator) <= (1 if operator.namespace == "prims" else 3):
            composite = operator.decompose, decomposition_table.get(operator), getattr(operator, "prim_impl", None)
            for decompose in filter(None, composite):
                with self:
                    result = decompose(*args, **kwargs)
                if result is not NotImplemented:
                    return result
        part = "it" if len(self._active) == 1 else f"it needs {operator.overloadpacket}, which"
        return self._refused(operator, args, kwargs, f"{part} has no translation", operator(*args, **kwargs))

    def _refused(self, operator: Any, args: Any, kwargs: Any, problem: str, out: Any) -> Any:
        if operator._schema.is_mutable or len(tensors_in(out)) != len(pytree.tree_leaves(out)):
            raise Unsupported(problem)
        return self.placeholders(out, (args, kwargs), problem)

    def placeholders(self, out: Any, operands: Any, problem: str) -> Any:
        """Results that let the run go on, so that every problem is found."""
        with self:
            nodes = [self.tensors.node(tensor) for tensor in tensors_in(operands)]
        inherited = problem.startswith("it works on") and any(node.tainted for node in nodes)
        for tensor in tensors_in(out):
            node = self.tensors.add_all([Node("", [*nodes], problem="" if inherited else problem)], tensor)
            self.tensors.bind(Cell(tensor, Value(node)))
        return out

    def _bound(self, operator: Any, args: Any, kwargs: Any, out: Any, answer: Any) -> Any:
        """Gives each of PyTorch's results the node that the rule made for it. The results keep their own strides."""
        made: dict[Call, Node] = {}
        answers = answer if isinstance(out, list | tuple) else [answer]
        for k, (tensor, one) in enumerate(zip(pytree.tree_leaves(out), answers, strict=True)):
            if one is None:
                self.placeholders(tensor, (), f"its result {k} has no translation")
                continue
            with self:
                node = self._argument(one, made)
            gives = one.dtype if isinstance(one, torch.Tensor) else getattr(one, "gives", None) or tensor.dtype
            if gives not in (tensor.dtype, torch.float64) and tensor.dtype in TYPES:
                node.shape = shape_of(tensor)
                node = self.tensors.add(Node("nn_cast", [node, Word(TYPES[tensor.dtype])]))
            node.shape, node.dtype = shape_of(tensor), tensor.dtype
            node.differentiable &= tensor.is_floating_point()
            view = None
            if args and shares_memory(tensor, args[0]):
                view = View(self.tensors.cell(args[0]), operator, args[1:], kwargs, k)
            recipe = self.tensors.recipe(one) if isinstance(one, torch.Tensor) else None
            self.tensors.bind(Cell(tensor, Value(node, recipe) if recipe else self.tensors.result(node), view=view))
        return out

    def _argument(self, value: Any, made: dict[Call, Node]) -> Any:
        if isinstance(value, torch.Tensor):
            return self.tensors.node(value)
        if isinstance(value, Index):
            node = self.tensors.node(value.tensor)
            widened = node.function == "nn_cast" and node.arguments[0].function in Index.SOURCES
            return node.arguments[0] if widened else node
        if isinstance(value, SYMBOLIC):
            return Size(size) if hasattr(size := formula(value), "free_symbols") else size
        if isinstance(value, Group):
            return type(value)(tuple(self._argument(item, made) for item in value.items))
        if isinstance(value, Call) and value not in made:
            options = {name: o for name, o in value.options.items() if o is not None}
            node = Node(
                value.function,
                [self._argument(argument, made) for argument in value.arguments],
                {name: self._argument(o.value if isinstance(o, Option) else o, made) for name, o in options.items()},
                {name: o.default for name, o in options.items() if isinstance(o, Option)},
                value.type,
                shape=value.shape,
                variables=frozenset(variable.key for variable in value.variables),
                assigns=frozenset(variable.key for variable in value.assigns),
            )
            made[value] = self.tensors.add(node)
            node.differentiable |= any(variable.is_parameter for variable in value.variables)
        return made[value] if isinstance(value, Call) else value

    def _in_place(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> torch.Tensor:
        name, kwargs = operator.overloadpacket.__name__, dict(kwargs)
        target = kwargs.pop("out") if "out" in kwargs else args[0]
        functional = getattr(aten, OUT_OF_PLACE.get(name, name.removesuffix("_")), None)
        if functional is None:
            raise Unsupported("it has no translation")
        if torch.Tag.inplace_view in operator.tags:
            return self._reshape_in_place(operator, functional, args, kwargs)
        args, named = with_defaults(operator, args, kwargs)  # those of bernoulli_ are not those of bernoulli
        kwargs = {key: value for key, value in kwargs.items() if key in named}
        with self:
            new = functional(*args, **kwargs).to(target.dtype)
            if shape_of(new) != shape_of(target):
                raise Unsupported("it resizes a tensor")
            self.tensors.write(target, new)
        return target

    def _reshape_in_place(self, operator: Any, functional: Any, args: Any, kwargs: Any) -> torch.Tensor:
        """As in `x.unsqueeze_(0)`: the tensor becomes a view of what it was."""
        tensor, cell = args[0], self.tensors.cell(args[0])
        cell.tensor = aten.alias(tensor)
        self.tensors.bind(cell)
        with self:
            result = self.tensors.cell(functional(cell.tensor, *args[1:], **kwargs))
        operator(*args, **kwargs)
        return self.tensors.bind(Cell(tensor, result.value, view=result.view))
