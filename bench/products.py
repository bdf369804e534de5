"""Times single matrix products in nncc and in OpenBLAS, in alternation on the same cores, and prints a Markdown table.

A case is named SHAPE_FORM, as in 512x256x64_NT: [512, 64] by the transpose of [256, 64]. All is row-major.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from contenders import Nncc, output_of, peer_environment, say
from method import (
    ROOT,
    Setup,
    artifact_folder,
    describe_peak,
    figure,
    has_feature,
    pin,
    print_conditions,
    print_markdown,
    race,
)

SQUARES = [f"{side}x{side}x{side}" for side in (64, 128, 256, 512, 1024, 2048)]
TALL, WIDE, LONG_SUM, SHORT_SUM = "8192x64x256", "64x8192x256", "64x64x16384", "1024x1024x32"
ODD = ["67x131x259", "1001x999x1003"]
SHAPES = [*SQUARES, TALL, WIDE, LONG_SUM, SHORT_SUM, *ODD]
FORMS = ["NN", "NT", "TN", "TT"]

TIME_SGEMM = "libexec/time-sgemm"
MAX_RUNS = 5  # each repeats the product for 10 ms or more
# OpenBLAS's families of kernels, with what each needs. It may not recognise a processor that is newer than itself.
KERNELS = {"Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512vl", "Cooperlake": "avx512_bf16"}
AUDITION = "512x512x512_NN"


def is_shape(text: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){2}", text))


def parts_of(case: str) -> list[str]:
    """M, N, K and the form."""
    return re.split("[x_]", case)


class NnccProduct(Nncc):
    def best_ms(self, workload: str, runs: int) -> float:
        return self.take_turn(workload, min(runs, MAX_RUNS))["call_us"] / 1e3


class OpenBlas:
    """Starts time-sgemm for each turn. Without `kernels`, OpenBLAS chooses its own."""

    def __init__(self, setup: Setup, kernels: str | None) -> None:
        self.name, self.program = f"OpenBLAS on {kernels or 'its own choice'}", setup.build / TIME_SGEMM
        self.environment = peer_environment() | {"OPENBLAS_NUM_THREADS": str(setup.threads)}
        if kernels:
            self.environment["OPENBLAS_CORETYPE"] = kernels

    def run(self, case: str, runs: int, *artifact: Path) -> Any:
        return json.loads(output_of(self.program, *parts_of(case), str(runs), *artifact, environment=self.environment))

    def best_ms(self, workload: str, runs: int) -> float:
        return float(self.run(workload, min(runs, MAX_RUNS))["call_us"]) / 1e3


def fastest_openblas(setup: Setup) -> OpenBlas:
    candidates = [OpenBlas(setup, None), *(OpenBlas(setup, name) for name in KERNELS if has_feature(KERNELS[name]))]
    times = race(AUDITION, candidates, setup.rounds)
    return candidates[times.index(min(times))]


def compile_product(setup: Setup, case: str, artifact: Path) -> None:
    m, n, k, form = parts_of(case)
    macros = {"M": m, "N": n, "K": k, "TRANSPOSE_A": int(form[0] == "T"), "TRANSPOSE_B": int(form[1] == "T")}
    definitions = (f"-D{name}={value}" for name, value in macros.items())
    source = ROOT / "bench" / "products" / "models" / "product.c"
    output_of(setup.programs / "nncc", source, *definitions, *setup.flags, "-name=product", "-o", artifact)


def compare_products(shapes: Sequence[str], setup: Setup) -> None:
    rows = [["M x N x K", "Form", "nncc, GFLOP/s", "Of peak", "OpenBLAS, GFLOP/s", "Over OpenBLAS"]]
    ratios = []
    pin(setup)
    openblas = fastest_openblas(setup)
    say(f"The fastest is {openblas.name}")
    with artifact_folder() as artifacts:
        nncc = NnccProduct("nncc", setup.programs, artifacts, setup.threads)
        for case in (f"{shape}_{form}" for shape in shapes for form in FORMS):
            compile_product(setup, case, artifacts / f"{case}.so")
            library = openblas.run(case, 0, artifacts / f"{case}.so")  # fails unless the two results agree
            nncc_ms, openblas_ms = race(case, (nncc, openblas), setup.rounds)
            ratios.append(openblas_ms / nncc_ms)
            *sizes, form = parts_of(case)
            rate = nncc.best(case, "gflop_per_s")
            figures = figure(rate), f"{nncc.share_of_peak(case):.0%}", figure(rate / ratios[-1]), f"{ratios[-1]:.2f}x"
            rows.append([" x ".join(sizes), form, *figures])
    rows.append(["Geometric mean", "", "", "", "", f"{geometric_mean(ratios):.2f}x"])
    print_markdown(rows)
    print_conditions(setup, f"{library['version']} with {library['kernels']} kernels", describe_peak(nncc))
