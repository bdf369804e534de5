"""Times the workloads in nncc, PyTorch and JAX, in alternation on the same cores, and prints Markdown tables."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from alone import compare_threads, time_alone
from arm_counts import WORKLOADS as ARM_WORKLOADS
from arm_counts import count_on_arm
from contenders import BenchError, hold_peers_to_avx2, output_of, set_up_peers
from cross import STEPS, compare_platforms
from frameworks import compare_frameworks
from lengths import LENGTHS, compare_lengths
from method import DEEP, ROOT, SHALLOW, Setup, offer_nncc_to_python
from precisions import compare_precisions
from products import SHAPES, TIME_SGEMM, compare_products, is_shape
from ranks import WORKLOADS as RANKS_WORKLOADS
from ranks import compare_ranks
from real import FULL_SIZE, compare_full_size
from recurrent import compare_recurrent

WORKLOADS = [*SHALLOW, *DEEP]
SCRIPTS = {
    "embedding": "time sparse updates of an embedding, beside PyTorch",
    "convolutions": "time convolutions of many kinds, beside PyTorch",
    "odd_sizes": "time MLPs of odd sizes, beside PyTorch and JAX",
}
CHART = Path("docs/benchmarks.svg")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"takes a whole number from 1 up, not '{text}'")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    names = f"any of {', '.join(WORKLOADS)}; with --real, any of {', '.join(FULL_SIZE)}"
    names += "; with --products, shapes as MxNxK; with --lengths, numbers"
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=names)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--chart", action="store_true", help=f"also draw {CHART}")
    mode.add_argument("--real", action="store_true", help="time full-size models, converted from PyTorch, beside it")
    mode.add_argument("--alone", action="store_true", help="time nncc alone")
    mode.add_argument("--scaling", action="store_true", help="time nncc alone, on --threads threads and on one")
    mode.add_argument("--precisions", action="store_true", help="time nncc alone, in f32, bf16 and f16")
    mode.add_argument("--products", action="store_true", help="time matrix products, beside OpenBLAS")
    mode.add_argument("--recurrent", action="store_true", help="time an LSTM as a loop, beside one that is unrolled")
    mode.add_argument("--platforms", action="store_true", help="time WebAssembly, and Windows under Wine, beside Linux")
    mode.add_argument("--arm", action="store_true", help="count instructions for AArch64, and model its inner loops")
    mode.add_argument("--ranks", action="store_true", help="time two ranks, beside one and PyTorch's DDP")
    for script, what in SCRIPTS.items():
        mode.add_argument(f"--{script.replace('_', '-')}", dest="script", action="store_const", const=script, help=what)
    mode.add_argument("--lengths", action="store_true", help="time a BERT with a dynamic length, beside fixed ones")
    parser.add_argument("--threads", type=positive, metavar="N", help="cores for each; default 1, or 2 with --scaling")
    parser.add_argument("--rounds", type=positive, metavar="N", help="turns for each; default 10, or 3 with --alone")
    parser.add_argument("--avx2", action="store_true", help="hold nncc, PyTorch and JAX to AVX2")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for nncc, as in --flags='-mcpu x86-64-v3'")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="DIR", help="default build/")
    return parser


def read_setup(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Setup:
    threads = arguments.threads or (2 if arguments.scaling else 1)
    if threads > (usable := len(os.sched_getaffinity(0))):
        parser.error(f"--threads {threads} is more than the {usable} usable cores")
    if arguments.scaling and threads == 1:
        parser.error("--scaling compares with one thread, so --threads must be 2 or more")
    for program in ("bin/nncc", "bin/nncc-bench", *([TIME_SGEMM] if arguments.products else [])):
        if not (path := arguments.build / program).is_file():
            parser.error(f"{path} is missing; ./dev bench builds it first")
    flags = [*arguments.flags, *(["-mcpu", "x86-64-v3"] if arguments.avx2 else [])]
    return Setup(arguments.build.resolve(), threads, arguments.rounds or (3 if arguments.alone else 10), flags)


def read_names(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[str]:
    known = FULL_SIZE if arguments.real else WORKLOADS
    for name in arguments.names:
        if arguments.products and not is_shape(name):
            parser.error(f"'{name}' is not the shape of a product, such as 512x256x64")
        if arguments.lengths and not (name.isdecimal() and 1 <= int(name) <= LENGTHS[-1]):
            parser.error(f"'{name}' is not a length from 1 to {LENGTHS[-1]}")
        if not (arguments.products or arguments.lengths) and name not in known:
            parser.error(f"unknown workload '{name}'; choose from {', '.join(known)}")
    usual = SHAPES if arguments.products else SHALLOW if arguments.precisions else known
    usual = list(STEPS) if arguments.platforms else ARM_WORKLOADS if arguments.arm else usual
    usual = RANKS_WORKLOADS if arguments.ranks else usual
    return list(dict.fromkeys(arguments.names)) or (list(map(str, LENGTHS)) if arguments.lengths else usual)


def run_beside_peers(script: str, setup: Setup) -> None:
    offer_nncc_to_python(setup)
    options = f"--build={setup.build}", f"--threads={setup.threads}", f"--rounds={setup.rounds}"
    print(output_of(set_up_peers(), ROOT / "bench" / f"{script}.py", *options, "--", *setup.flags), end="")


def main() -> None:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    names, setup = read_names(parser, arguments), read_setup(parser, arguments)
    if arguments.avx2:
        hold_peers_to_avx2()
    try:
        if arguments.real:
            compare_full_size(names, setup)
        elif arguments.alone:
            time_alone(names, setup)
        elif arguments.scaling:
            compare_threads(names, setup)
        elif arguments.precisions:
            compare_precisions(names, setup)
        elif arguments.recurrent:
            compare_recurrent(setup)
        elif arguments.platforms:
            compare_platforms(names, setup)
        elif arguments.ranks:
            compare_ranks(names, setup)
        elif arguments.arm:
            count_on_arm(names, setup)
        elif arguments.script:
            run_beside_peers(arguments.script, setup)
        elif arguments.products:
            compare_products(names, setup)
        elif arguments.lengths:
            compare_lengths(list(map(int, names)), setup)
        else:
            compare_frameworks(names, setup, ROOT / CHART if arguments.chart else None)
    except (BenchError, OSError) as error:
        sys.exit(f"bench/run: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
