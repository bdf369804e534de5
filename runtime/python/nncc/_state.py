"""Offers a state_dict to the runtime as a safetensors file in memory, so that one set of rules judges every load."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping

import numpy as np

from ._tensor import Array, Tensor, as_array, check_shape, encode


def as_stored(variable: Tensor | None, value: object) -> tuple[str, Array]:
    """A type's name in safetensors, and a dense array of it. Under a key that is no variable's, anything may stand."""
    if variable is not None:
        array = encode(variable, value)
        check_shape(variable, array)
        return variable.type.upper(), array
    try:
        array = as_array(value)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.dtype.kind not in "biuf":
        array = np.empty(0)
    name = "BOOL" if array.dtype.kind == "b" else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
    return name, array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)


def find_aliases(stored: Mapping[str, tuple[str, Array]], variables: Mapping[str, Tensor]) -> dict[str, str]:
    """Tied keys that share their memory need it written only once. This maps each later one to the first."""
    places = {key: (variables[key].name, array.ctypes.data) for key, (_, array) in stored.items() if key in variables}
    firsts = {place: key for key, place in reversed(places.items())}
    return {key: firsts[place] for key, place in places.items() if firsts[place] != key}


@contextlib.contextmanager
def as_file(state: Mapping[str, object], variables: Mapping[str, Tensor]) -> Iterator[str]:
    """Gives the file's path."""
    stored = {name: as_stored(variables.get(name), value) for name, value in state.items()}
    aliases = find_aliases(stored, variables)
    stored = {name: entry for name, entry in stored.items() if name not in aliases}
    entries, end = {}, 0
    for name, (dtype, array) in stored.items():
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    header = json.dumps({"__metadata__": aliases} | entries).encode()
    with open(os.memfd_create("state_dict"), "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.writelines(array.data for _, array in stored.values())
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}"
