"""<nncc/runtime.h> for ctypes: its structs and its functions."""

import contextlib
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p

from ._installation import LIBRARY, find_runtime

LOAD_PARTIAL, LOAD_WEIGHTS = 1, 2

FilePath = str | os.PathLike[str]


class Error(RuntimeError):
    """A failure of the runtime, with its message. `status` is the nncc_status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("seed", c_uint64),
        ("threads", c_int64),
        ("device", c_int64),
        ("memory", c_void_p),
        ("memory_bytes", c_size_t),
        ("communicator", c_void_p),
        ("timeout", c_double),
    )


class RunOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("epochs", c_int64),
        ("batch_size", c_int64),
        ("shuffle", c_int64),
        ("callback", c_void_p),
        ("callback_steps", c_int64),
        ("context", c_void_p),
        ("resume", c_int64),
        ("train", c_int64),
        ("sizes", POINTER(c_int64)),
        ("size_count", c_int64),
    )


class LoadOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("flags", c_uint64), ("rename", c_char_p), ("skip", c_char_p))


# The runtime fills in the rest, and they grow only at their ends, so each stops at the last field that is used here.


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("type", c_int),
        ("role", c_int),
        ("rank", c_int),
        ("shape", POINTER(c_int64)),
        ("per_row", POINTER(c_int64)),
        ("bytes", c_size_t),
        ("index_limit", c_int64),
        ("optional", c_int),
        ("follows", c_char_p),
        ("estimated", c_int),
        ("formulas", POINTER(c_char_p)),
        ("tied_keys", POINTER(c_char_p)),
    )


class SizeInfo(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("name", c_char_p), ("least", c_int64), ("most", c_int64))


class FunctionInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("max_rows", c_int64),
        ("flops", c_int64),
        ("input_count", c_int),
        ("output_count", c_int),
        ("inputs", POINTER(POINTER(TensorInfo))),
        ("outputs", POINTER(POINTER(TensorInfo))),
        ("size_count", c_int),
        ("sizes", POINTER(POINTER(SizeInfo))),
        ("collective", c_int),
    )


class ModelInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("processor", c_char_p),
        ("threads", c_int),
        ("variable_count", c_int),
        ("function_count", c_int),
        ("variables", POINTER(POINTER(TensorInfo))),
        ("functions", POINTER(POINTER(FunctionInfo))),
        ("device", c_int),
        ("rank", c_int),
        ("ranks", c_int),
    )


class Progress(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("epoch", c_int64),
        ("steps", c_int64),
        ("rows", c_int64),
        ("stopped", c_int),
        ("output_count", c_int),
        ("means", POINTER(c_double)),
        ("last", POINTER(c_double)),
        ("skipped_steps", c_int64),
    )


class LoadReport(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("missing_count", c_int),
        ("unused_count", c_int),
        ("missing", POINTER(c_char_p)),
        ("unused", POINTER(c_char_p)),
    )


LOAD = (POINTER(LoadOptions), POINTER(POINTER(LoadReport)))
MODELS = BUFFERS = (POINTER(c_void_p), c_int)
NUMBERS = POINTER(c_int64)
SIZES = (c_int64, NUMBERS, c_int)  # the rows, and the others
RUN = (POINTER(RunOptions), POINTER(POINTER(Progress)))
PROTOTYPES = {
    "nncc_error": (c_char_p, ()),
    "nncc_open": (c_int, (c_char_p, POINTER(Options), POINTER(c_void_p))),
    "nncc_close": (None, (c_void_p,)),
    "nncc_info": (POINTER(ModelInfo), (c_void_p,)),
    "nncc_get": (c_int, (c_void_p, c_char_p, c_void_p, c_size_t)),
    "nncc_set": (c_int, (c_void_p, c_char_p, c_void_p, c_size_t)),
    "nncc_save_matching": (c_int, (c_void_p, c_char_p, c_char_p)),
    "nncc_allow_not_finite": (c_int, (c_void_p, c_int)),
    "nncc_load_files": (c_int, (c_void_p, POINTER(c_char_p), c_int, *LOAD)),
    "nncc_set_note": (c_int, (c_void_p, c_char_p, c_char_p)),
    "nncc_note": (c_char_p, (c_void_p, c_char_p)),
    "nncc_decline": (c_int, (c_void_p, c_char_p)),
    "nncc_argument_at": (c_int, (c_void_p, c_char_p, c_int, *SIZES, NUMBERS, NUMBERS)),
    "nncc_infer_sizes": (c_int, (c_void_p, c_char_p, POINTER(NUMBERS), c_int, NUMBERS, NUMBERS, c_int)),
    "nncc_call_with_sizes": (c_int, (c_void_p, c_char_p, *SIZES, *BUFFERS, *BUFFERS)),
    "nncc_fit": (c_int, (c_void_p, c_char_p, c_int64, *BUFFERS, *RUN)),
    "nncc_evaluate": (c_int, (c_void_p, c_char_p, c_int64, *BUFFERS, *BUFFERS, *RUN)),
    "nncc_call_many_with_sizes": (c_int, (*MODELS, c_char_p, *SIZES, *BUFFERS, *BUFFERS, POINTER(c_int))),
    "nncc_fit_many": (c_int, (*MODELS, c_char_p, c_int64, *BUFFERS, *RUN, POINTER(c_int))),
    "nncc_evaluate_many": (c_int, (*MODELS, c_char_p, c_int64, *BUFFERS, *BUFFERS, *RUN, POINTER(c_int))),
}


@functools.cache
def runtime() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(find_runtime())
        for name, (result, arguments) in PROTOTYPES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise OSError(f"cannot use nncc's runtime: {error}; set NNCC_RUNTIME_LIBRARY to {LIBRARY}'s path") from None
    return library


def last_error(status: int) -> Error:
    return Error(os.fsdecode(runtime().nncc_error()), status)


def check(status: int) -> None:
    if status != 0:
        raise last_error(status)


def c_path(path: FilePath) -> bytes:
    return without_null(os.fsencode(path))


def c_text(text: str | None) -> bytes | None:
    return None if text is None else without_null(text.encode())


def without_null(encoded: bytes) -> bytes:
    if b"\0" in encoded:
        raise ValueError(f"{os.fsdecode(encoded)!r} has a null character")
    return encoded


class Instance:
    """Owns an nncc_model, and lends it to one thread at a time, until it is closed."""

    def __init__(self, path: FilePath, options: Options) -> None:
        self._handle = c_void_p()
        check(runtime().nncc_open(c_path(path), options, ctypes.byref(self._handle)))
        self._lock = threading.RLock()
        self._close = weakref.finalize(self, runtime().nncc_close, self._handle)
        self._close.atexit = False  # a daemon thread may still be inside a call

    @contextlib.contextmanager
    def borrow(self) -> Iterator[c_void_p]:
        with self._lock:
            if not self._close.alive:
                raise ValueError("the model is closed")
            yield self._handle

    def close(self) -> None:
        with self._lock:
            self._close()
