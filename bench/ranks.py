"""Times two ranks of one core each, beside one process and PyTorch's DistributedDataParallel, and prints a table."""

import dataclasses
import re
from pathlib import Path

from contenders import PEERS, output_of, set_up_peers
from cross import Platform, build_steps
from method import Setup, artifact_folder, choose_cores, compile_model, figure, print_conditions, print_markdown

WORKLOADS = ["resnet", "gpt"]
RUNS, STEPS, RANKS = "3", "5", 2
NATIVE = Platform("Linux", "x86", "native", ("cc",))


def compare_ranks(names: list[str], setup: Setup) -> None:
    python, cores = set_up_peers(), choose_cores(RANKS)
    one_core = "taskset", "--cpu-list", str(cores[-1])
    mpirun = (
        "mpirun.openmpi",
        "--allow-run-as-root",
        "--bind-to",
        "core",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        str(RANKS),
    )
    parallel = dataclasses.replace(setup, flags=[*setup.flags, "-data-parallel"])
    heading = "Plain, ms a step", "-data-parallel alone, times as long", "Two ranks against one", "Against DDP"
    table = [["Workload", *heading, "Bytes exchanged", "All-reduces"]]
    with artifact_folder() as plain_folder, artifact_folder() as folder:
        for name in names:
            plain, shared = build_steps(setup, name, NATIVE, plain_folder), build_steps(parallel, name, NATIVE, folder)
            commands: list[tuple[str | Path, ...]] = [
                (*one_core, plain, RUNS, STEPS, "1"),
                (*one_core, shared, RUNS, STEPS, "1"),
                (*mpirun, shared, RUNS, STEPS, "1"),
                (*mpirun, python, PEERS / "ddp_peer.py", name, RUNS, STEPS, folder / "meeting"),
            ]
            rounds = []
            for _ in range(setup.rounds):
                rounds.append([float(output_of(*command)) for command in commands])
                (folder / "meeting").unlink(missing_ok=True)  # or the next ranks would find the addresses of these
            one, alone, two, peer = map(min, zip(*rounds, strict=True))
            report = compile_model(parallel, name, folder, "-report")[1].split("function train_step")[1]
            count, size = re.findall(r"(\d+) all-reduces of (\d+) bytes", report)[0]
            ratios = f"{alone / one:.2f}", f"{RANKS * one / two:.2f}x", f"{peer / two:.2f}x"
            table.append([name, figure(one / 1000), *ratios, f"{int(size):,}", count])
    print_markdown(table)
    versions = output_of(python, "-c", "import torch; print('PyTorch', torch.__version__)").strip()
    print_conditions(dataclasses.replace(setup, threads=RANKS), versions)
