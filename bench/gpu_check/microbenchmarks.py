"""microbenchmarks.py DEVICE: measures what the cost model assumes, and prints a line of JSON for each figure.

Each kernel repeats one instruction. It is timed at two trip counts, and the difference leaves out the launch.
"""

import json
import struct
import sys
from collections.abc import Iterator
from ctypes import addressof, c_size_t, c_uint32, c_uint64, c_void_p, create_string_buffer

from driver import CAPABILITY_MAJOR, CAPABILITY_MINOR, MULTIPROCESSOR_COUNT, Gpu

UNROLL, CHAINS = 32, 8  # instructions in a trip, and how many of them are independent when a rate is measured
WARP, BLOCK, PERSISTENT_BLOCK, BLOCKS_EACH = 32, 256, 512, 4
LINE_BYTES, CACHED_BYTES, UNCACHED_BYTES = 128, 2 << 20, 1 << 30  # the L2 cache holds the first, and never the second

KERNEL = """.version 7.8
.target sm_{capability}
.address_size 64
.visible .entry probe(.param .u64 data, .param .u64 results, .param .u32 trips, .param .u32 mask)
.maxntid 512, 1, 1
{{
  .reg .pred %p;
  .reg .b32 %trips, %mask, %thread, %at, %step, %r<4>;
  .reg .b64 %data, %results, %address, %cycles;
  .reg .f32 %x, %f<32>, %v<4>;
  .shared .align 4 .b32 cell;
  ld.param.u64 %data, [data];
  ld.param.u64 %results, [results];
  ld.param.u32 %trips, [trips];
  ld.param.u32 %mask, [mask];
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %thread, %r0, %r1, %r2;
  mov.u32 %r0, %nctaid.x;
  mul.lo.u32 %step, %r0, %r1;
  shl.b32 %step, %step, 4;
  shl.b32 %at, %thread, 4;
  cvt.rn.f32.u32 %x, %thread;
  rcp.rn.f32 %x, %x;
  min.f32 %x, %x, 0f3F000000;
{starts}
{before}
again:
{body}
  sub.u32 %trips, %trips, 1;
  setp.ne.u32 %p, %trips, 0;
  @%p bra again;
{totals}
  mov.b32 %r0, %x;
  add.u32 %at, %at, %r0;
{after}
  mul.wide.u32 %address, %thread, 4;
  add.u64 %address, %address, %results;
  st.global.u32 [%address], %at;
  ret;
}}
"""

# Each is what comes before the loop, and the instructions that it repeats. {k} takes turns among the chains.
ADDRESS = "and.b32 %at, %at, %mask; cvt.u64.u32 %address, %at; add.u64 %address, %address, %data;"
FRAGMENTS = "mov.u32 %r0, 0x3c00b800; xor.b32 %r0, %r0, %thread; mov.u32 %r1, 0x3400b400;"
SUMS = "{{%f{k0}, %f{k1}, %f{k2}, %f{k3}}}"
LOOPS = {
    "empty": ("ret;", ""),
    "barrier": ("", "bar.sync 0;"),
    "shuffle": ("", "shfl.sync.bfly.b32 %at, %at, 1, 31, -1;"),
    "shared": ("mov.u32 %at, cell; st.shared.u32 [%at], %at;", "ld.volatile.shared.u32 %at, [%at];"),
    "chase": ("mov.u64 %address, %data;", "ld.global.cg.u64 %address, [%address];"),
    "dependent": ("", "fma.rn.f32 %f0, %f0, %x, %x;"),
    "independent": ("", "fma.rn.f32 %f{k}, %f{k}, %x, %x;"),
    "read": (
        "",
        ADDRESS + " ld.global.cg.v4.f32 {{%v0, %v1, %v2, %v3}}, [%address]; add.u32 %at, %at, %step;"
        " add.f32 %v0, %v0, %v1; add.f32 %v2, %v2, %v3; fma.rn.f32 %f{k}, %v0, %v2, %f{k};",
    ),
    "m16n8k8": (
        FRAGMENTS,
        f"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {SUMS}, {{{{%r0, %r1}}}}, {{{{%r1}}}}, {SUMS};",
    ),
    "m16n8k16": (
        FRAGMENTS,
        f"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {SUMS}, "
        + "{{%r0, %r1, %r0, %r1}}, {{%r1, %r0}}, "
        + f"{SUMS};",
    ),
    "clock": ("mov.u64 %cycles, %clock64;", "fma.rn.f32 %f0, %f0, %x, %x;"),
}
ENDINGS = {
    "chase": "cvt.u32.u64 %r0, %address; add.u32 %at, %at, %r0;",
    "clock": "mov.u64 %address, %clock64; sub.u64 %cycles, %address, %cycles; st.global.u64 [%results+8], %cycles;",
}


def write_kernel(name: str, capability: int) -> str:
    before, repeated = LOOPS[name]
    chains = [copy % CHAINS for copy in range(UNROLL)]
    return KERNEL.format(
        capability=80 if capability >= 80 else 75,
        starts="\n".join(f"  add.f32 %f{k}, %x, {k}.0;" for k in range(4 * CHAINS)),
        before=before,
        body="\n".join(repeated.format(k=k, k0=4 * k, k1=4 * k + 1, k2=4 * k + 2, k3=4 * k + 3) for k in chains),
        totals="\n".join(f"  add.f32 %x, %x, %f{k};" for k in range(4 * CHAINS)),
        after=ENDINGS.get(name, ""),
    )


class Bench:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.is_token = gpu, gpu.name.startswith("Simulated")
        self.capability = 10 * gpu.attribute(CAPABILITY_MAJOR) + gpu.attribute(CAPABILITY_MINOR)
        self.multiprocessors = gpu.attribute(MULTIPROCESSOR_COUNT)
        self.full_grid = 1 if self.is_token else self.multiprocessors * BLOCKS_EACH
        self.size = CACHED_BYTES if self.is_token else UNCACHED_BYTES
        self.data = gpu.allocate(self.size)
        self.results = gpu.allocate(4 * max(self.full_grid * BLOCK, PERSISTENT_BLOCK))

    def time(self, name: str, blocks: int, threads: int, trips: int, size: int = 0, copies: int = 1) -> float:
        gpu = self.gpu
        module = gpu.create("cuModuleLoadData", write_kernel(name, self.capability).encode())
        kernel = gpu.create("cuModuleGetFunction", module, b"probe")
        values = self.data, self.results, c_uint32(trips), c_uint32(max(size - 1, 0))
        parameters = (c_void_p * len(values))(*map(addressof, values))

        def launch() -> None:
            gpu.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, gpu.stream, parameters, None)

        return gpu.time(launch, copies, runs=1 if self.is_token else 10)

    def seconds_each(self, name: str, blocks: int, threads: int, trips: int, size: int = 0) -> float:
        """For one of a thread's instructions."""
        trips = 1 if self.is_token else trips
        longer, shorter = (self.time(name, blocks, threads, count, size) for count in (2 * trips, trips))
        return (longer - shorter) / trips / UNROLL

    def hertz(self) -> float:
        if self.is_token:  # the simulator has no %clock64
            return 1e9
        seconds, cycles = self.time("clock", 1, 1, 100_000), create_string_buffer(8)
        self.gpu.call("cuMemcpyDtoH_v2", cycles, c_uint64((self.results.value or 0) + 8), c_size_t(8))
        return int.from_bytes(cycles.raw, "little") / seconds

    def link_lines(self) -> None:
        """Each line gets the address of the next, in a ring."""
        lines = (self.data.value + (at + LINE_BYTES) % CACHED_BYTES for at in range(0, CACHED_BYTES, LINE_BYTES))
        ring = b"".join(struct.pack("<Q", line).ljust(LINE_BYTES, b"\0") for line in lines)
        self.gpu.call("cuMemcpyHtoD_v2", self.data, ring, c_size_t(len(ring)))
        self.gpu.call("cuCtxSynchronize")

    def figures(self) -> Iterator[tuple[str, float]]:
        """Named as in the cost model. Rates are by the clock of an idle card, which a busy one may not hold."""
        yield "multiprocessors", self.multiprocessors
        yield "hertz", (hertz := self.hertz())
        yield "launch_cycles", hertz * self.time("empty", self.full_grid // BLOCKS_EACH or 1, BLOCK, 1, copies=200)
        yield "BARRIER_CYCLES", hertz * self.seconds_each("barrier", 1, PERSISTENT_BLOCK, 1000)
        yield "SHUFFLE_LATENCY", hertz * self.seconds_each("shuffle", 1, WARP, 1000)
        yield "SHARED_LATENCY", hertz * self.seconds_each("shared", 1, 1, 1000)
        yield "LONE_WARP_CYCLES", hertz * self.seconds_each("dependent", 1, WARP, 10000)

        warps = BLOCKS_EACH * BLOCK // WARP  # of a multiprocessor
        yield "SCHEDULERS", warps / (hertz * self.seconds_each("independent", self.full_grid, BLOCK, 2000))
        mma, terms = ("m16n8k16", 16) if self.capability >= 80 else ("m16n8k8", 8)
        yield "tensor_rate", warps * 16 * 8 * terms / (hertz * self.seconds_each(mma, self.full_grid, BLOCK, 500))
        uncached, cached = (
            self.seconds_each("read", self.full_grid, BLOCK, 30, size) for size in (self.size, CACHED_BYTES)
        )
        yield "memory_rate", self.full_grid * BLOCK * 16 / (hertz * uncached)
        yield "CACHE_SPEEDUP", uncached / cached
        self.link_lines()
        yield "global_latency", hertz * self.seconds_each("chase", 1, 1, CACHED_BYTES // LINE_BYTES // UNROLL)


def main() -> None:
    bench = Bench(Gpu(int(sys.argv[1])))
    for name, value in bench.figures():
        print(json.dumps({"name": name, "value": value}), flush=True)


if __name__ == "__main__":
    main()
