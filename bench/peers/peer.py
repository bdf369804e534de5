"""What the peers share: the data files, the timing, and the conversation with the scripts that start them."""

import ctypes
import gzip
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


@dataclass
class Trial:
    """A workload with its data. Only `run` is timed; it gives the last loss, once all its work has finished."""

    run: Callable[[], float]
    reset: Callable[[], None] = lambda: None
    repeats: int = 1  # of a run that is too short to time alone
    steps: int = 1  # if a run repeats what is to be timed

    def measure(self) -> tuple[float, float]:
        self.reset()
        started = time.perf_counter()
        for _ in range(self.repeats):
            loss = self.run()
        return (time.perf_counter() - started) * 1e3 / self.repeats / self.steps, loss


def fashion_mnist() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        return np.frombuffer(bytearray(gzip.decompress((FASHION_MNIST / name).read_bytes())), np.uint8, offset=header)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read("train-labels-idx1-ubyte.gz", 8)


def keep_freed_memory() -> None:
    """Otherwise glibc hands large tensors back to the kernel, and every step pays for their pages again."""
    trim_threshold, mmap_max = -1, -4  # M_TRIM_THRESHOLD and M_MMAP_MAX of <malloc.h>
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def serve(version: str, prepare: Callable[[str], Trial]) -> None:
    """Prints `version`, then answers each line "WORKLOAD RUNS" of standard input with the best run, in JSON.

    A workload is prepared and warmed up when it is first asked for. Between requests the process sleeps.
    """
    print(json.dumps({"version": version}), flush=True)
    trials: dict[str, Trial] = {}
    for request in sys.stdin:
        name, runs = request.split()
        if name not in trials:
            trials[name] = prepare(name)
            trials[name].measure()
        train_ms, last_loss = min(trials[name].measure() for _ in range(int(runs)))
        print(json.dumps({"name": name, "train_ms": train_ms, "last_loss": last_loss}), flush=True)
