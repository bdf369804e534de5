"""What the comparisons share: compiling, pinning, taking turns, and printing."""

import math
import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from contenders import PEERS, Contender, Nncc, output_of, say

ROOT = Path(__file__).resolve().parent.parent
TURN_MS = 200  # a turn repeats a short run for about this long
MAX_RUNS = 100

SHALLOW = ["mlp_small", "mlp_big", "vae", "gan", "dqn", "ppo", "lora", "conv_ae", "linreg", "mnist", "tanh_mlp"]
DEEP = ["cnn", "resnet", "gpt"]


@dataclass
class Setup:
    build: Path
    threads: int
    rounds: int
    flags: list[str]  # for nncc

    @property
    def programs(self) -> Path:
        return self.build / "bin"


@contextmanager
def artifact_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nncc-bench-") as folder:
        yield Path(folder)


def offer_nncc_to_python(setup: Setup) -> None:
    """For the scripts that start from now on: this build's module, and the peers' own."""
    os.environ |= {
        "PYTHONPATH": f"{ROOT / 'runtime' / 'python'}:{PEERS}",
        "NNCC_COMPILER": str(setup.programs / "nncc"),
        "NNCC_RUNTIME_LIBRARY": str(setup.build / "lib" / "libnncc_runtime.so"),
        "JAX_PLATFORMS": "cpu",
    }


def choose_cores(count: int) -> list[int]:
    """Separate physical cores while they last, and the highest numbers, which serve the fewest interrupts."""

    def is_second_thread(cpu: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return siblings.exists() and re.split(r"\D", siblings.read_text())[0] != str(cpu)

    return sorted(sorted(os.sched_getaffinity(0), key=lambda cpu: (is_second_thread(cpu), -cpu))[:count])


def pin(setup: Setup) -> None:
    """Must come before any contender starts: every thread inherits these cores, and JAX sizes its pools by them."""
    os.sched_setaffinity(0, choose_cores(setup.threads))


def compile_model(setup: Setup, workload: str, artifacts: Path, *flags: str) -> tuple[float, str]:
    """The seconds that it took, and what nncc printed."""
    started = time.perf_counter()
    source, artifact = ROOT / "models" / f"{workload}.c", artifacts / f"{workload}.so"
    printed = output_of(setup.programs / "nncc", source, *setup.flags, *flags, "-o", artifact)
    seconds = time.perf_counter() - started
    say(f"Compiled {' '.join([workload, *setup.flags, *flags])} in {seconds:.2f} s")
    return seconds, printed


def race(workload: str, racing: Sequence[Contender], rounds: int) -> list[float]:
    """Each one's best time, in the order given. A first run of each tells how many fill its turn."""
    best = {contender: contender.best_ms(workload, 1) for contender in racing}
    take_turns(workload, racing, best, rounds)
    return list(best.values())


def take_turns(workload: str, racing: Sequence[Contender], best: dict[Contender, float], rounds: int) -> None:
    """Lowers the times in `best`, which also tell how many runs fill a turn."""
    for _ in range(rounds):
        for contender in racing:
            runs = min(math.ceil(TURN_MS / best[contender]), MAX_RUNS)
            best[contender] = min(best[contender], contender.best_ms(workload, runs))
    say(f"{workload}: " + ", ".join(f"{contender.name} {figure(ms)} ms" for contender, ms in best.items()))


def figure(value: float) -> str:
    """Three significant digits or more, with no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def processor_facts() -> dict[str, str]:
    return dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))


def has_feature(flag: str) -> bool:
    return flag in processor_facts().get("flags", "").split()


def describe_processor(setup: Setup) -> str:
    """Virtual machines hide the model's name, so the family and the model's number follow it."""
    facts, vectors = processor_facts(), "AVX-512" if has_feature("avx512f") else "AVX2"
    cores = f"{setup.threads} core{'s' * (setup.threads > 1)}"
    if "CPU part" in facts:
        return f"AArch64 (implementer {facts['CPU implementer']}, part {facts['CPU part']}), {cores}"
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}, {vectors}), {cores}"


def print_markdown(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for name, *numbers in (rows[0], rule, *rows[1:]):
        print("|", " | ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]), "|")
    print()


def describe_peak(nncc: Nncc) -> str:
    """The range, over the workloads, of what their shares are shares of."""
    peaks = [nncc.best(workload, "peak_gflop_per_s") for workload in nncc.records]
    ends = dict.fromkeys(f"{peak:.0f}" for peak in (min(peaks), max(peaks)))
    return f"FMA peak {' to '.join(ends)} GFLOP/s"


def print_conditions(setup: Setup, *details: str) -> None:
    version = output_of(setup.programs / "nncc-bench", "--version").strip().replace("-bench", "")
    print(f"{describe_processor(setup)}, {platform.system()} {platform.release()}.")
    best = f"Each one's best in {setup.rounds} round{'s' * (setup.rounds > 1)}"
    print(f"{', '.join([' '.join([version, *setup.flags]), *details])}. {best}.")
