"""The few calls of the CUDA driver that timing a kernel or cuBLAS takes, through ctypes."""

from collections.abc import Callable
from ctypes import CDLL, byref, c_float, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer

CAPABILITY_MAJOR, CAPABILITY_MINOR, MULTIPROCESSOR_COUNT = 75, 76, 16  # of CUdevice_attribute
NON_BLOCKING, RELAXED_CAPTURE = 1, 2


class Gpu:
    """With one stream. What it makes lasts as long as the process, unless it is freed."""

    def __init__(self, number: int) -> None:
        self.library = CDLL("libcuda.so.1")
        self.device = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), number)
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", self.device))
        self.stream = self.create("cuStreamCreate", NON_BLOCKING)
        self.events = self.create("cuEventCreate", 0), self.create("cuEventCreate", 0)

    def call(self, function: str, *arguments: object) -> None:
        if result := getattr(self.library, function)(*arguments):
            raise SystemExit(f"{function} failed with error {result}")

    def create(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(function, byref(handle), *arguments)
        return handle

    def attribute(self, which: int) -> int:
        value = c_int()
        self.call("cuDeviceGetAttribute", byref(value), which, self.device)
        return value.value

    @property
    def name(self) -> str:
        text = create_string_buffer(256)
        self.call("cuDeviceGetName", text, len(text), self.device)
        return text.value.decode()

    def allocate(self, size: int, pattern: bytes = b"\0" * 4096) -> c_uint64:
        """Filled with copies of the pattern."""
        address, filled = c_uint64(), min(len(pattern), size)
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        self.call("cuMemcpyHtoD_v2", address, pattern, c_size_t(filled))
        while count := min(filled, size - filled):
            self.call("cuMemcpyDtoD_v2", c_uint64(address.value + filled), address, c_size_t(count))
            filled += count
        self.call("cuCtxSynchronize")
        return address

    def time(self, queue: Callable[[], None], copies: int, runs: int) -> float:
        """The seconds that the work takes, at best, in a graph of so many copies of it."""
        graph = c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, RELAXED_CAPTURE)
        for _ in range(copies):
            queue()
        self.call("cuStreamEndCapture", self.stream, byref(graph))
        executable = self.create("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        return min(self.time_graph(executable) for _ in range(runs)) / copies

    def time_graph(self, executable: c_void_p) -> float:
        milliseconds, (start, end) = c_float(), self.events
        self.call("cuGraphLaunch", executable, self.stream)  # keeps the card busy while the host queues the rest
        self.call("cuEventRecord", start, self.stream)
        self.call("cuGraphLaunch", executable, self.stream)
        self.call("cuEventRecord", end, self.stream)
        self.call("cuEventSynchronize", end)
        elapsed = "cuEventElapsedTime_v2" if hasattr(self.library, "cuEventElapsedTime_v2") else "cuEventElapsedTime"
        self.call(elapsed, byref(milliseconds), start, end)
        return milliseconds.value / 1e3
