"""Many instances of one program, which step, fit and evaluate together."""

import contextlib
import ctypes
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from ._function import Function, History, buffers
from ._library import Error, FilePath, Progress, RunOptions, last_error, runtime
from ._model import Model, load
from ._sizes import Sizes
from ._tensor import Array, decode


class GroupError(Error):
    """Some instances failed. `statuses` has each one's nncc_status, and `results` what the call would have returned."""

    def __init__(self, message: str, status: int, statuses: Sequence[int] = (), results: Sequence[Any] = ()) -> None:
        super().__init__(message, status)
        self.statuses = list(statuses)
        self.results = list(results)


class Group:
    """A sequence of models. Each call gives a list with a result for each, the same as it would get alone.

    All of them get the same inputs, unless `each=True`: then every input is a sequence with an entry for each model.
    """

    def __init__(self, models: Iterable[Model]) -> None:
        self.models = tuple(models)
        if not self.models:
            raise ValueError("a group needs at least one model")

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, place: int) -> Model:
        return self.models[place]

    def __iter__(self) -> Iterator[Model]:
        return iter(self.models)

    def __repr__(self) -> str:
        return f"<nncc.Group of {len(self)} {self[0].name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes every model."""
        for model in self:
            model.close()

    def call(
        self, function: str, /, *inputs: object, rows: int | None = None, each: bool = False, **named_inputs: object
    ) -> list[Any]:
        """One step of every model."""
        f = self[0].__getattr__(function)
        arrays, sizes = self._prepare(f, inputs, named_inputs, rows, each)
        outputs = [f._step_outputs(sizes) for _ in self]
        statuses = (ctypes.c_int * len(self))()
        with self._borrow() as handles:
            arguments = (*sizes.for_call(), *buffers(flatten(arrays)), *buffers(flatten(outputs)), statuses)
            error = failure(runtime().nncc_call_many_with_sizes(*pointers(handles), f._c_name, *arguments))
        results = [
            None if status else f._pack(list(map(decode, f.outputs, own)))
            for own, status in zip(outputs, statuses, strict=True)
        ]
        return conclude(error, list(statuses), results)

    def fit(
        self,
        function: str,
        /,
        *inputs: object,
        epochs: int = 1,
        batch_size: int | None = None,
        shuffle: bool = False,
        each: bool = False,
        **named_inputs: object,
    ) -> list[History]:
        """As Model.fit. A model that fails drops out, and the others finish before GroupError is raised."""
        if epochs < 1:
            raise ValueError(f"epochs is {epochs}, and must be at least 1")
        f = self[0].__getattr__(function)
        arrays, sizes = self._prepare(f, inputs, named_inputs, None, each)
        options = RunOptions(ctypes.sizeof(RunOptions), batch_size=batch_size or 0, shuffle=bool(shuffle))
        sizes.add_to(options)
        histories, statuses, error = [f._new_history() for _ in self], [0] * len(self), None
        # One run, resumed after each epoch so that Ctrl-C is seen: ctypes would swallow it inside a callback.
        with self._borrow() as handles:
            for epoch in range(1, epochs + 1):
                well = [place for place, status in enumerate(statuses) if status == 0]
                if not well:
                    break
                options.epochs, options.resume = epoch, epoch > 1
                results, latest = (ctypes.POINTER(Progress) * len(well))(), (ctypes.c_int * len(well))()
                data = buffers(flatten([arrays[place] for place in well] if each else arrays))
                models = pointers([handles[place] for place in well])
                status = runtime().nncc_fit_many(*models, f._c_name, sizes.rows, *data, options, results, latest)
                error = error or failure(status)  # until the first, the runtime's places are the group's
                for k, place in enumerate(well):
                    statuses[place] = latest[k]
                    if results[k]:
                        f._add_epoch(histories[place], results[k].contents)
        return conclude(error, statuses, histories)

    def evaluate(
        self,
        function: str,
        /,
        *inputs: object,
        rows: int | None = None,
        batch_size: int | None = None,
        each: bool = False,
        **named_inputs: object,
    ) -> list[Any]:
        """As Model.evaluate."""
        f = self[0].__getattr__(function)
        arrays, sizes = self._prepare(f, inputs, named_inputs, rows, each)
        outputs = [f._run_outputs(sizes) for _ in self]
        options = RunOptions(ctypes.sizeof(RunOptions), epochs=1, batch_size=batch_size or 0)
        sizes.add_to(options)
        progress, statuses = (ctypes.POINTER(Progress) * len(self))(), (ctypes.c_int * len(self))()
        with self._borrow() as handles:
            arguments = (*buffers(flatten(arrays)), *buffers(flatten(outputs)), options, progress, statuses)
            error = failure(runtime().nncc_evaluate_many(*pointers(handles), f._c_name, sizes.rows, *arguments))
            results = [f._pack_run(own, p.contents) if p else None for own, p in zip(outputs, progress, strict=True)]
        return conclude(error, list(statuses), results)

    @contextlib.contextmanager
    def _borrow(self) -> Iterator[list[ctypes.c_void_p]]:
        """In an order that all groups agree on, so that two with the same models cannot deadlock."""
        with contextlib.ExitStack() as stack:
            instances = sorted((model._instance for model in self), key=id)
            handles = {instance: stack.enter_context(instance.borrow()) for instance in instances}
            yield [handles[model._instance] for model in self]

    def _prepare(
        self, f: Function, inputs: Sequence[Any], named_inputs: Mapping[str, Any], rows: int | None, each: bool
    ) -> tuple[list[list[Array]], Sizes]:
        """The inputs once, or once for each model, and their sizes."""
        if not each:
            arrays, sizes = f._prepare(inputs, named_inputs, rows)
            return [arrays], sizes
        size_names = f.sizes.keys() - {tensor.name for tensor in f.inputs}
        shared = {name: value for name, value in named_inputs.items() if name in size_names}
        named_inputs = {name: value for name, value in named_inputs.items() if name not in shared}
        for value in (*inputs, *named_inputs.values()):
            if len(value) != len(self):
                raise ValueError(f"with each=True every input needs {len(self)} entries, but one has {len(value)}")
        prepared = [
            f._prepare([x[k] for x in inputs], {name: x[k] for name, x in named_inputs.items()} | shared, rows)
            for k in range(len(self))
        ]
        counts = sorted({sizes.rows for _, sizes in prepared})
        if len(counts) > 1:
            raise ValueError(f"every model must get the same number of rows, but they got {counts}")
        if len(others := sorted({sizes.dynamic for _, sizes in prepared})) > 1:
            raise ValueError(f"every model must get the same {', '.join(f.sizes)}, but they got {others}")
        return [arrays for arrays, _ in prepared], prepared[0][1]


def flatten(lists: Sequence[Sequence[Array | None]]) -> list[Array | None]:
    return [array for arrays in lists for array in arrays]


def pointers(handles: Sequence[ctypes.c_void_p]) -> tuple[ctypes.Array[ctypes.c_void_p], int]:
    return (ctypes.c_void_p * len(handles))(*handles), len(handles)


def failure(status: int) -> Error | None:
    return last_error(status) if status else None


def conclude(error: Error | None, statuses: list[int], results: list[Any]) -> list[Any]:
    if error:
        raise GroupError(str(error), error.status, statuses, results)
    return results


def load_many(path: FilePath, seeds: Iterable[int], *, threads: int = 0, device: int = 0) -> Group:
    """A group with an instance of the .so for each seed."""
    return Group(load(path, seed=seed, threads=threads, device=device) for seed in seeds)
