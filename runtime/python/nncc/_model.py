"""An instance of a compiled model: its functions, its variables and its checkpoints."""

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from ._function import Function, History
from ._library import (
    LOAD_PARTIAL,
    LOAD_WEIGHTS,
    Error,
    FilePath,
    Instance,
    LoadOptions,
    LoadReport,
    Options,
    RunOptions,
    c_path,
    c_text,
    check,
    last_error,
    runtime,
)
from ._state import as_file
from ._tensor import Array, Tensor, allocate, check_shape, decode, describe, encode

NETWORK_ROLES = ("parameter", "frozen", "state")  # what a PyTorch module keeps in its state_dict


class UnmatchedKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Model:
    """Made by `load`. Each of `functions` is also a method, unless this class has the name."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        with instance.borrow() as handle:
            info = runtime().nncc_info(handle).contents
            functions = [
                Function(instance, entry.contents, info.ranks) for entry in info.functions[: info.function_count]
            ]
            variables = [describe(entry.contents) for entry in info.variables[: info.variable_count]]
            self.name = os.fsdecode(info.name)
            self.rank: int = info.rank
            self.ranks: int = info.ranks
        self.functions: Mapping[str, Function] = {function.name: function for function in functions}
        self.variables: Mapping[str, Tensor] = {variable.name: variable for variable in variables}
        self._by_key = {key: variable for variable in variables for key in (variable.name, *variable.tied_keys)}

    def __getattr__(self, name: str) -> Function:
        functions: Mapping[str, Function] = vars(self).get("functions", {})
        if name not in functions:
            raise AttributeError(f"the model has no function {name!r}; it has {', '.join(functions)}")
        return functions[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.functions]

    def __repr__(self) -> str:
        return f"<nncc.Model {self.name}: {', '.join(self.functions)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the instance now. Any further use raises ValueError."""
        self._instance.close()

    def fit(
        self,
        function: str,
        /,
        *inputs: object,
        epochs: int = 1,
        batch_size: int | None = None,
        shuffle: bool = False,
        **named_inputs: object,
    ) -> History:
        """Calls a function on batch after batch. Gives each epoch's value of each output that is a single number."""
        if epochs < 1:
            raise ValueError(f"epochs is {epochs}, and must be at least 1")
        options = RunOptions(ctypes.sizeof(RunOptions), batch_size=batch_size or 0, shuffle=bool(shuffle))
        return self.__getattr__(function)._fit(inputs, named_inputs, epochs, options)

    def evaluate(
        self,
        function: str,
        /,
        *inputs: object,
        rows: int | None = None,
        batch_size: int | None = None,
        **named_inputs: object,
    ) -> Any:
        """Like a call, on any number of rows. It learns nothing. An output without rows is None, unless one number."""
        options = RunOptions(ctypes.sizeof(RunOptions), epochs=1, batch_size=batch_size or 0)
        return self.__getattr__(function)._evaluate(inputs, named_inputs, rows, options)

    def get(self, name: str) -> Array:
        """A copy of a variable."""
        variable = self._variable(name)
        array = allocate(variable)
        with self._instance.borrow() as handle:
            check(runtime().nncc_get(handle, os.fsencode(name), array.ctypes.data, array.nbytes))
        return decode(variable, array)

    def set(self, name: str, value: object) -> None:
        variable = self._variable(name)
        array = encode(variable, value)
        check_shape(variable, array)
        with self._instance.borrow() as handle:
            check(runtime().nncc_set(handle, os.fsencode(name), array.ctypes.data, array.nbytes))

    def state_dict(self) -> dict[str, Array]:
        """Copies of the parameters and of nn_state's variables, without those of optimizers and random streams."""
        with self._instance.borrow():
            values = {name: self.get(name) for name in self._network_names()}
        return {key: values[variable.name] for key, variable in self._by_key.items() if variable.name in values}

    def load_state_dict(self, state: Mapping[str, object], strict: bool = True) -> UnmatchedKeys:
        """Sets variables from arrays or PyTorch tensors: all of them, or after an error none."""
        with as_file(state, self._by_key) as path:
            error, keys = self._load([path], LoadOptions(ctypes.sizeof(LoadOptions), 0 if strict else LOAD_PARTIAL))
        missing, unexpected = keys
        if strict and (missing or unexpected):
            raise ValueError(f"the state does not match {self.name}: missing {missing}, unexpected {unexpected}")
        if error:
            raise Error(str(error).replace(path, "the state"), error.status)
        return keys

    def save(self, path: FilePath, *, glob: str | None = None, allow_not_finite: bool = False) -> None:
        """Writes a checkpoint of every variable, or of those that match the glob."""
        with self._instance.borrow() as handle:
            check(runtime().nncc_allow_not_finite(handle, bool(allow_not_finite)))
            check(runtime().nncc_save_matching(handle, c_path(path), c_text(glob)))

    def load(
        self,
        path: FilePath,
        *later_paths: FilePath,
        partial: bool = False,
        weights_only: bool = False,
        rename: str | None = None,
        skip: str | None = None,
    ) -> UnmatchedKeys:
        """Restores checkpoints or weights, as nncc_load_files does: all of them, or after an error none."""
        flags = (LOAD_PARTIAL if partial else 0) | (LOAD_WEIGHTS if weights_only else 0)
        options = LoadOptions(ctypes.sizeof(LoadOptions), flags, c_text(rename), c_text(skip))
        error, keys = self._load([path, *later_paths], options)
        if error:
            raise error
        return keys

    def get_note(self, name: str) -> str | None:
        """Text that was set, or that came with a checkpoint."""
        with self._instance.borrow() as handle:
            text: bytes | None = runtime().nncc_note(handle, c_text(name))
        return None if text is None else text.decode()

    def set_note(self, name: str, text: str | None) -> None:
        """Keeps text for checkpoints to carry. None removes it."""
        with self._instance.borrow() as handle:
            check(runtime().nncc_set_note(handle, c_text(name), c_text(text)))

    def _load(self, paths: Sequence[FilePath], options: LoadOptions) -> tuple[Error | None, UnmatchedKeys]:
        """A load that is refused has a report too."""
        c_paths = (ctypes.c_char_p * len(paths))(*map(c_path, paths))
        result = ctypes.POINTER(LoadReport)()
        with self._instance.borrow() as handle:
            status = runtime().nncc_load_files(handle, c_paths, len(paths), options, ctypes.byref(result))
            error = last_error(status) if status else None
            report = result.contents
            missing, unused = report.missing[: report.missing_count], report.unused[: report.unused_count]
        return error, UnmatchedKeys([*map(os.fsdecode, missing)], [*map(os.fsdecode, unused)])

    def _network_names(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.role in NETWORK_ROLES]

    def _variable(self, name: str) -> Tensor:
        if name not in self._by_key:
            raise KeyError(f"{self.name} has no variable {name!r}")
        return self._by_key[name]


def _address_of(communicator: object) -> int | None:
    if communicator is None:
        return None
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(communicator, mpi.Intracomm):
        raise TypeError(f"communicator must be one of mpi4py's, such as MPI.COMM_WORLD, not {communicator!r}")
    return int(mpi._addressof(communicator))


def load(
    path: FilePath, *, seed: int = 0, threads: int = 0, device: int = 0, communicator: object = None, timeout: float = 0
) -> Model:
    """Makes an instance of a .so that nncc wrote. This runs the file's code. With mpi4py's `communicator`, every rank
    in it makes this call."""
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed is {seed}, and must be from 0 to 2**64 - 1")
    return Model(
        Instance(
            path, Options(ctypes.sizeof(Options), seed, threads, device, None, 0, _address_of(communicator), timeout)
        )
    )
