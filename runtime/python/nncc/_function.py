"""A compiled function: matches arguments to its inputs, and runs one step or many."""

import collections
import ctypes
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._library import FunctionInfo, Instance, Progress, RunOptions, check, runtime
from ._sizes import Signature, Sizes
from ._tensor import Array, allocate, decode, describe, encode


def buffers(arrays: Sequence[Array | None]) -> tuple[ctypes.Array[ctypes.c_void_p], int]:
    addresses = [None if array is None else array.ctypes.data for array in arrays]
    return (ctypes.c_void_p * len(arrays))(*addresses), len(arrays)


class History(dict[str, list[float]]):
    """Each epoch's value of each output that is a single number. `skipped_steps` counts those of the loss scalers."""

    skipped_steps: int = 0


class Function:
    """One of a model's functions. It keeps the model's instance alive."""

    def __init__(self, instance: Instance, info: FunctionInfo, ranks: int) -> None:
        self._instance = instance
        self._c_name: bytes = info.name
        self.name = os.fsdecode(info.name)
        self.max_rows: int = info.max_rows
        self.collective = bool(info.collective) and ranks > 1
        self.inputs = tuple(describe(tensor.contents) for tensor in info.inputs[: info.input_count])
        self.outputs = tuple(describe(tensor.contents) for tensor in info.outputs[: info.output_count])
        self._signature = Signature(instance, info, self.inputs + self.outputs)
        self.sizes: Mapping[str, range] = self._signature.ranges
        self._numbers = [k for k, t in enumerate(self.outputs) if math.prod(t.shape) == 1 and not any(t.per_row)]
        names = [tensor.name for tensor in self.outputs]
        self._results = collections.namedtuple("Outputs", names, rename=True)  # type: ignore[misc]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"

    def __call__(self, /, *inputs: object, rows: int | None = None, **named_inputs: object) -> Any:
        """Runs one step. Gives None, the one output as an array, or several as a named tuple."""
        arrays, sizes = self._prepare(inputs, named_inputs, rows)
        outputs = self._step_outputs(sizes)
        data = (*buffers(arrays), *buffers(outputs))
        with self._instance.borrow() as handle:
            check(runtime().nncc_call_with_sizes(handle, self._c_name, *sizes.for_call(), *data))
        return self._pack(list(map(decode, self.outputs, outputs)))

    def _fit(
        self, inputs: Sequence[object], named_inputs: Mapping[str, object], epochs: int, options: RunOptions
    ) -> History:
        arrays, sizes = self._prepare(inputs, named_inputs, None)
        sizes.add_to(options)
        history, rows = self._new_history(), sizes.rows
        result = ctypes.POINTER(Progress)()
        # One run, resumed after each epoch so that Ctrl-C is seen: ctypes would swallow it inside a callback.
        with self._instance.borrow() as handle:
            for epoch in range(1, epochs + 1):
                options.epochs, options.resume = epoch, epoch > 1
                check(runtime().nncc_fit(handle, self._c_name, rows, *buffers(arrays), options, ctypes.byref(result)))
                self._add_epoch(history, result.contents)
        return history

    def _evaluate(
        self, inputs: Sequence[object], named_inputs: Mapping[str, object], rows: int | None, options: RunOptions
    ) -> Any:
        arrays, sizes = self._prepare(inputs, named_inputs, rows)
        sizes.add_to(options)
        outputs = self._run_outputs(sizes)
        result = ctypes.POINTER(Progress)()
        with self._instance.borrow() as handle:
            arguments = (*buffers(arrays), *buffers(outputs), options, ctypes.byref(result))
            check(runtime().nncc_evaluate(handle, self._c_name, sizes.rows, *arguments))
            return self._pack_run(outputs, result.contents)

    def _step_outputs(self, sizes: Sizes) -> list[Array]:
        rows = sizes.rows
        if self.max_rows and not self.collective and not 1 <= rows <= self.max_rows:  # or the runtime tells every rank
            advice = "; fit and evaluate take any number" if rows > 0 else ""
            raise ValueError(f"{self.name} takes from 1 to {self.max_rows} rows, but got {rows}{advice}")
        return [self._allocate(k, sizes) for k in range(len(self.outputs))]

    def _run_outputs(self, sizes: Sizes) -> list[Array | None]:
        return [self._allocate(k, sizes) if any(tensor.per_row) else None for k, tensor in enumerate(self.outputs)]

    def _allocate(self, output: int, sizes: Sizes) -> Array:
        return allocate(self.outputs[output], self._signature.shape(len(self.inputs) + output, sizes))

    def _new_history(self) -> History:
        return History({self.outputs[k].name: [] for k in self._numbers})

    def _add_epoch(self, history: History, progress: Progress) -> None:
        for k in self._numbers:
            history[self.outputs[k].name].append(progress.means[k])
        history.skipped_steps = progress.skipped_steps

    def _pack_run(self, outputs: Sequence[Array | None], progress: Progress) -> Any:
        results = [None if a is None else decode(t, a) for t, a in zip(self.outputs, outputs, strict=True)]
        for k in self._numbers:
            results[k] = np.full(self.outputs[k].shape, progress.means[k])
        return self._pack(results)

    def _pack(self, results: Sequence[Any]) -> Any:
        return self._results(*results) if len(results) > 1 else results[0] if results else None

    def _prepare(
        self, inputs: Sequence[object], named_inputs: Mapping[str, object], rows: int | None
    ) -> tuple[list[Array], Sizes]:
        try:
            return self._encode(inputs, named_inputs, rows)
        except Exception as error:
            if self.collective:  # or the other ranks would wait for this one
                with self._instance.borrow() as handle:
                    runtime().nncc_decline(handle, str(error).encode(errors="backslashreplace"))
            raise

    def _encode(
        self, inputs: Sequence[object], named_inputs: Mapping[str, object], rows: int | None
    ) -> tuple[list[Array], Sizes]:
        """The inputs as the runtime takes them, and their sizes. Their shapes are all that guards its reads."""
        remaining = {tensor.name for tensor in self.inputs[len(inputs) :]}
        given_sizes = {name: value for name, value in named_inputs.items() if name in self.sizes.keys() - remaining}
        if len(inputs) > len(self.inputs) or named_inputs.keys() - given_sizes.keys() != remaining:
            given = f"{len(inputs)} by position and {', '.join(named_inputs) or 'none'} by name"
            raise TypeError(f"the inputs do not match {self!r}: got {given}")
        values = [*inputs, *(named_inputs[tensor.name] for tensor in self.inputs[len(inputs) :])]
        arrays = list(map(encode, self.inputs, values))
        sizes = self._signature.find(arrays, rows, given_sizes)
        for k, (tensor, array) in enumerate(zip(self.inputs, arrays, strict=True)):
            if array.shape != self._signature.shape(k, sizes):
                expected = f"{tensor}{self._signature.describe(tensor, sizes)}"
                raise ValueError(f"expected {expected}, but got the shape {list(array.shape)}")
        return arrays, sizes
