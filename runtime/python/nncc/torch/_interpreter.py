"""Turns an exported program into a function of the converter's graph."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental import symbolic_shapes
from torch.utils import _pytree as pytree

from ._aliasing import Cell, Value
from ._constants import SYMBOLIC, Tables
from ._errors import ConversionError, Unsupported
from ._graph import TYPES, Function, Node, parameter
from ._guards import Sizes, doubtful_sizes
from ._idioms import find_idioms
from ._lowering import BY_VALUE, Lowering, tensors_in
from ._ports import Extent, Port, extents_of
from ._program import Program
from ._tensors import Tensors, shape_of
from ._variables import Variables

READS_VALUES = "its result is a number or a size that depends on a tensor's values"
BRANCHES = "control flow that depends on a tensor's values cannot be converted; torch.where may do instead"


class Interpreter:
    def __init__(self, program: Program, variables: Variables, tables: Tables) -> None:
        self._program, self._variables = program, variables
        self._sizes = symbolic_shapes.ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
        self._symbols = {extent: self._symbol(extent) for extent in extents_of(program.ports)}
        self._extents = {symbol.node.expr: extent for extent, symbol in self._symbols.items()}
        self._tensors = Tensors(variables, tables)
        self._lowering = Lowering(self._tensors, self._trials)
        self._problems = [*program.problems]
        self._parameters: list[Node] = []
        self._fakes: dict[object, torch.Tensor] = {}

    def _symbol(self, extent: Extent) -> torch.SymInt:
        symbol = self._sizes.create_symbol(
            extent.example, ConstantSource(extent.name), symbolic_shapes.DimDynamic.DYNAMIC
        )
        return self._sizes.create_symintnode(symbol, hint=extent.example)

    def _trials(self, symbols: frozenset[Any]) -> list[dict[Any, int]]:
        """Sizes at which to look at a constant. A mask's form may change with the length, but hardly with the batch."""
        extents = self._extents.items()
        most = {symbol: e.example + 1 if e.name == "rows" else e.most for symbol, e in extents}
        examples, least = {symbol: e.example for symbol, e in extents}, {symbol: e.least for symbol, e in extents}
        return [examples, least, most, *(least | {symbol: most[symbol]} for symbol in symbols)] if symbols else [{}]

    def function(self) -> tuple[Function, list[str]]:
        """The function is of no use if there are problems."""
        program, fakes = self._program, FakeTensorMode(shape_env=self._sizes, allow_non_fake_inputs=True)
        no_kernel_choice = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)  # it would branch on sizes
        with torch.inference_mode(), no_kernel_choice, enable_python_dispatcher(), fakes:
            placeholders = [*map(self._placeholder, program.sources, program.source_names)]
            results = self._run(program.module, placeholders)
            with self._lowering:
                for placeholder, place in program.updates.items():
                    self._tensors.write(placeholders[placeholder], results[place])
                outputs = {name: self._tensors.node(results[place]) for name, place in program.outputs.items()}
        function = Function(program.name, self._parameters, self._tensors.nodes, outputs)
        function.prune()
        self._problems += [f"{node.site}: {node.problem}" for node in function.nodes if node.problem]
        if not self._problems:
            types = {name: results[place].dtype for name, place in program.outputs.items()}
            self._problems += [f"the result {name} is {dtype}" for name, dtype in types.items() if dtype not in TYPES]
            self._check_guards()
        return function, self._problems

    def _placeholder(self, source: Any, name: str) -> Any:
        if isinstance(source, Port):
            shape = [self._symbols[size] if isinstance(size, Extent) else size for size in source.shape]
            tensor = torch.empty(shape, dtype=source.example.dtype)
            self._parameters.append(parameter(source.name, shape=shape_of(tensor)))
            self._parameters[-1].dtype = tensor.dtype
            self._parameters[-1].differentiable = tensor.is_floating_point()
            return self._tensors.bind(Cell(tensor, Value(self._parameters[-1])))
        if not isinstance(source, torch.Tensor):
            return source
        with torch.utils._python_dispatch._disable_current_modes():
            variable = self._variables.find(source)
        if (identity := variable or name) not in self._fakes:
            tensor = torch.empty_strided(source.shape, source.stride(), dtype=source.dtype)
            cell = Cell(tensor, variable=variable, constant=None if variable else (name, source))
            self._fakes[identity] = self._tensors.bind(cell)
        return self._fakes[identity]

    def _run(self, module: torch.fx.GraphModule, arguments: Sequence[Any]) -> Any:
        values: dict[torch.fx.Node, Any] = {}
        given = iter(arguments)
        for node in module.graph.nodes:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "placeholder":
                values[node] = next(given)
            elif node.op == "get_attr":
                values[node] = operator.attrgetter(node.target)(module)
            elif node.op == "call_function":
                self._tensors.site = self._program.site(node)
                values[node] = self._attempt(node, *pytree.tree_map_only(torch.device, on_cpu, (args, dict(kwargs))))
        return args[0]

    def _attempt(self, node: torch.fx.Node, args: Any, kwargs: Any) -> Any:
        site = self._tensors.site
        try:
            return self._call(node.target, args, kwargs)
        except Exception as error:
            cause = str(error) if isinstance(error, Unsupported) else f"PyTorch cannot decompose it: {error}"
            cause = READS_VALUES if isinstance(error, BY_VALUE) else cause.partition("\n")[0]
            if isinstance(error, Unsupported) or not self._problems:  # else it may follow from a stand-in's size
                self._problems.append(f"{site}: {cause}")
            self._tensors.site = site
            stand_ins = pytree.tree_map(stand_in, node.meta.get("val"))
            self._lowering.placeholders(stand_ins, (), "")
            operands = [self._tensors.cell(tensor).value for tensor in tensors_in((args, kwargs))]
            self._tensors.add(Node("", [value.node for value in operands if value], assigns=frozenset([""])))
            return stand_ins

    def _call(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch.ops.higher_order.wrap_with_set_grad_enabled:
            was_enabled, self._tensors.grad_enabled = self._tensors.grad_enabled, args[0]
            results = self._run(args[1], args[2:])
            self._tensors.grad_enabled = was_enabled
            return results
        if target is torch._C._set_grad_enabled:
            self._tensors.grad_enabled = args[0]
            return None
        if target is torch.ops.higher_order.wrap_with_autocast:
            if args[2]:
                raise Unsupported("autocast is not converted; give nncc the flag -precision instead")
            return self._run(args[4], args[5:])
        if isinstance(target, torch._ops.HigherOrderOperator):
            raise Unsupported(BRANCHES if target.name() in ("cond", "while_loop") else "it has no translation")
        if target in (torch.ops.aten._assert_scalar.default, torch.ops.aten.sym_constrain_range_for_size.default):
            return isinstance(args[0], torch.SymBool) and bool(args[0])  # the condition becomes a guard
        with self._lowering:
            return target(*args, **kwargs)

    def _check_guards(self) -> None:
        """A decomposition may branch on a size too."""

        def holds(guard: Any, sizes: Sizes) -> Any:
            return guard.xreplace({symbol: sizes[extent] for symbol, extent in self._extents.items()})

        names = {symbol: type(symbol)(extent.name) for symbol, extent in self._extents.items()}
        conditions = {str(g.expr.xreplace(names)): functools.partial(holds, g.expr) for g in self._sizes.guards}
        self._program.doubts += doubtful_sizes(self._program.name, conditions, [*self._symbols])


def on_cpu(device: torch.device) -> torch.device:
    return torch.device("cpu")


def stand_in(traced: Any) -> Any:
    """Something like what the export saw, with 2 for each size or number that is not known."""
    if isinstance(traced, torch.Tensor):
        return torch.empty([*map(stand_in, traced.shape)], dtype=traced.dtype)
    return traced.node.pytype(traced.node.hint or 2) if isinstance(traced, SYMBOLIC) else traced


def lower(programs: Sequence[Program], variables: Variables) -> list[Function]:
    tables = Tables()
    functions, problems = zip(*(Interpreter(p, variables, tables).function() for p in programs), strict=True)
    if any(problems):
        raise ConversionError(f"{programs[0].name} cannot be converted", (line for found in problems for line in found))
    for function in functions:
        find_idioms(function)
    return [*functions]
