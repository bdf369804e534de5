"""cublas.py LIBRARY DEVICE PRECISION FUNCTION...: times cublasGemmEx on the products of models/products.c."""

import json
import os
import random
import struct
import sys
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
from glob import glob

from driver import Gpu

F32, BF16 = 0, 14  # of cudaDataType
COMPUTE_F32, COMPUTE_TF32, DEFAULT_ALGORITHM = 68, 77, -1
WORKSPACE_BYTES = 32 << 20  # as NVIDIA advises for Hopper
COPIES, RUNS = 5, 10


def find_cublas() -> str | None:
    """In the toolkit, the system's folders, or PyTorch's and JAX's packages. cuBLASLt lies beside it."""
    homes = [os.environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
    folders = [
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")),
        *(f"{path}/nvidia/*/lib" for path in sys.path if path),  # first, as the peers need their own version
        *(f"{home}/lib64" for home in (*homes, "/usr/local/cuda", "/opt/cuda")),
        "/usr/lib/x86_64-linux-gnu",
        "/usr/lib64",
    ]
    paths = (path for folder in folders for path in sorted(glob(f"{folder}/libcublas.so.[0-9][0-9]"), reverse=True))
    return next(map(os.path.abspath, paths), None)


class Cublas:
    def __init__(self, library: str, gpu: Gpu, precision: str) -> None:
        self.library, self.gpu, self.precision, self.handle = CDLL(library), gpu, precision, c_void_p()
        self.call("cublasCreate_v2", byref(self.handle))
        self.call("cublasSetStream_v2", self.handle, gpu.stream)
        self.call("cublasSetWorkspace_v2", self.handle, gpu.allocate(WORKSPACE_BYTES), c_size_t(WORKSPACE_BYTES))
        draws = random.Random(0)  # zeros would take less power, and so leave a higher clock
        self.width = 2 if precision == "bf16" else 4
        self.pattern = b"".join(struct.pack("<f", draws.gauss(0, 1))[-self.width :] for _ in range(1 << 16))

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            raise SystemExit(f"{function} failed with status {status}")

    def time(self, m: int, n: int, k: int, layout: str) -> float:
        """cuBLAS stores matrices by columns, so it computes the transpose: C' = B' A'."""
        gpu, kind = self.gpu, BF16 if self.precision == "bf16" else F32
        a, b = (gpu.allocate(count * self.width, self.pattern) for count in (m * k, k * n))
        c, (turn_a, turn_b) = gpu.allocate(m * n * 4), (int(letter == "t") for letter in layout)
        factors = b, kind, k if turn_b else n, a, kind, m if turn_a else k
        way = COMPUTE_TF32 if self.precision == "tf32" else COMPUTE_F32, DEFAULT_ALGORITHM

        def multiply() -> None:
            one, zero = byref(c_float(1)), byref(c_float(0))
            self.call("cublasGemmEx", self.handle, turn_b, turn_a, n, m, k, one, *factors, zero, c, F32, n, *way)

        multiply()  # it loads its kernel, which must not happen in a capture
        seconds = gpu.time(multiply, COPIES, RUNS)
        for matrix in (a, b, c):
            gpu.call("cuMemFree_v2", matrix)
        return seconds


def main() -> None:
    library, device, precision, *functions = sys.argv[1:]
    cublas = Cublas(library, Gpu(int(device)), precision)
    for function in functions:
        _, m, n, k, layout = function.split("_")
        print(json.dumps({"function": function, "us": cublas.time(int(m), int(n), int(k), layout) * 1e6}), flush=True)


if __name__ == "__main__":
    main()
