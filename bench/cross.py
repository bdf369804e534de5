"""Times steps in WebAssembly and under Wine beside Linux, on this processor, and prints a Markdown table."""

from dataclasses import dataclass
from pathlib import Path

from contenders import output_of, say
from method import ROOT, Setup, artifact_folder, figure, pin, print_conditions, print_markdown

NODE = ROOT / "cmake/toolchains/run-wasi.mjs"
STEPS = {"mlp_small": 2000, "mnist": 200, "mlp_big": 50, "gan": 500, "gpt": 2}  # of a run
RUNS = 5


@dataclass(frozen=True)
class Platform:
    name: str
    triple: str
    cpu: str
    c_compiler: tuple[str, ...]
    launcher: tuple[str | Path, ...] = ()


LINUX = Platform("Linux", "x86", "x86-64-v3", ("cc",))
WASI_CC = ("clang-19", "--target=wasm32-wasi")
OTHERS = [
    Platform("Wine", "x86_64-w64-mingw32", "x86-64-v3", ("x86_64-w64-mingw32-gcc", "-static"), ("wine",)),
    Platform("WebAssembly", "wasm32-wasi", "generic", WASI_CC, (NODE,)),
    Platform("Relaxed SIMD", "wasm32-wasi", "relaxed-simd", WASI_CC, (NODE,)),
]


def build_steps(setup: Setup, workload: str, platform: Platform, folder: Path) -> Path:
    """bench/platforms/steps.c, with that model."""
    program = folder / f"{workload}.{platform.triple}.{platform.cpu}.exe"
    artifact, source = program.with_suffix(".o"), ROOT / "models" / f"{workload}.c"
    flags = "-name", "timed", "-target", platform.triple, "-mcpu", platform.cpu, *setup.flags
    output_of(setup.programs / "nncc", source, *flags, "-o", artifact)
    runtime = setup.build / "lib" / ("" if platform.triple == LINUX.triple else platform.triple) / "libnncc_runtime.a"
    inputs = ROOT / "bench/platforms/steps.c", artifact, runtime
    output_of(*platform.c_compiler, "-O2", f"-I{ROOT / 'include'}", *inputs, "-lm", "-o", program)
    say(f"Compiled {workload} for {platform.name}")
    return program


def compare_platforms(names: list[str], setup: Setup) -> None:
    pin(setup)
    platforms = [LINUX, *(other for other in OTHERS if setup.threads == 1 or other.c_compiler != WASI_CC)]
    table = [["Workload", "Linux with AVX2, µs a step", *(f"{other.name}, times as long" for other in platforms[1:])]]
    with artifact_folder() as folder:
        for name in names:
            programs = {platform: build_steps(setup, name, platform, folder) for platform in platforms}
            counts = map(str, (RUNS, STEPS.get(name, 10), setup.threads))
            arguments, best = list(counts), dict.fromkeys(platforms, float("inf"))
            for _ in range(setup.rounds):
                for platform, program in programs.items():
                    best[platform] = min(best[platform], float(output_of(*platform.launcher, program, *arguments)))
            table.append([name, figure(best[LINUX]), *(f"{best[other] / best[LINUX]:.2f}" for other in platforms[1:])])
    print_markdown(table)
    print_conditions(setup, f"Node.js {output_of('node', '--version').strip()}")
