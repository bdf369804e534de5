"""Checks and times nncc on this machine's GPU, in stages. Run correctness first; with no stage, all run in turn.

Writes report.md, results.jsonl and log.txt as it goes: into $OUT or else this folder, and there into a folder named for
the stages, if any are given. Exits with 1 if anything failed.
"""

import argparse
import json
import os
import platform
import re
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from catalog import Artifact
from commands import Deadline, Shell
from constants import measure_constants
from correctness import compare_with_x86, sanitize
from cublas import find_cublas
from findings import NO_GPU_SPEEDS, Machine, Record, Report
from large import time_large_models
from races import race_alternatives
from sweep import sweep_products
from workloads import time_workloads

FOLDER = Path(__file__).resolve().parent.parent
JIT_CACHE_BYTES = 4 << 30  # the most that the driver allows

# With the seconds that each may take. They add up to less than 25 minutes.
STAGES: dict[str, tuple[Callable[[Machine, Deadline], None], int]] = {
    "correctness": (compare_with_x86, 210),
    "constants": (measure_constants, 40),
    "products": (sweep_products, 90),
    "workloads": (time_workloads, 420),
    "large": (time_large_models, 360),
    "races": (race_alternatives, 180),
    "sanitizer": (sanitize, 150),
}


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a whole number, not '{text}'")
    return int(text)


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"'{name}' is no program")
    return os.path.abspath(path)


def read_artifact(fields: Record) -> Artifact:
    return Artifact(**{**fields, "roles": tuple(fields["roles"]), "variants": tuple(fields["variants"])})


def parse_arguments() -> argparse.Namespace:
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
    limits = ", ".join(f"{stage} ({seconds} s)" for stage, (_, seconds) in STAGES.items())
    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, epilog=f"The stages, with their limits: {limits}."
    )
    parser.add_argument("names", nargs="*", metavar="STAGE|MODEL", help="default all stages, and all models")
    parser.add_argument("--device", type=whole_number, default=0, metavar="N", help="the GPU; default 0")
    parser.add_argument("--seconds", type=whole_number, metavar="N", help="the most to take, shared among the stages")
    parser.add_argument("--sanitizer", type=program, default=sanitizer, metavar="PATH", help="of compute-sanitizer")
    arguments = parser.parse_intermixed_args()
    if not (FOLDER / "manifest.json").is_file():
        parser.error(f"{FOLDER} has no artifacts; run this from the folder that ./dev gpu-check builds")
    arguments.manifest = json.loads((FOLDER / "manifest.json").read_text())
    artifacts = list(map(read_artifact, arguments.manifest["artifacts"]))
    models, known = set(arguments.names) - set(STAGES), sorted({artifact.base for artifact in artifacts})
    for name in (name for name in models if not any(artifact.is_named(name) for artifact in artifacts)):
        parser.error(f"unknown model '{name}'; choose from {', '.join(known)}, or from the stages {', '.join(STAGES)}")
    arguments.stages = [stage for stage in STAGES if stage in arguments.names]
    arguments.artifacts = [a for a in artifacts if not models or any(map(a.is_named, models))]
    return arguments


def unpack(work: Path, artifacts: list[Artifact]) -> None:
    """Into another folder, so that this one may be read-only, and stays small."""
    for entry in FOLDER.iterdir():
        (work / entry.name).symlink_to(entry)
    with zipfile.ZipFile(FOLDER / "nvptx.zip") as archive:
        archive.extractall(work, [artifact.path for artifact in artifacts])


def prepare_environment(cublas: str | None) -> dict[str, str]:
    """What the driver assembles is kept, since several commands load each artifact."""
    variables = {"CUDA_CACHE_MAXSIZE": str(JIT_CACHE_BYTES)}
    if not os.access(Path.home(), os.W_OK):
        variables["CUDA_CACHE_PATH"] = str(Path(tempfile.gettempdir(), f"nncc-cuda-cache-{os.getuid()}"))
    folders = [os.path.abspath(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if folders := folders + ([os.path.dirname(cublas)] if cublas else []):
        variables["LD_LIBRARY_PATH"] = ":".join(folders)
    return variables


def find_gpu(shell: Shell, report: Report, device: int, deadline: Deadline) -> str | None:
    outcome = shell.run(deadline, "bin/nncc-bench", "--list-devices")
    names = re.findall(r"^GPU \d+: (.*)$", outcome.out, re.MULTILINE)
    if outcome.status == 0 and device < len(names):
        return str(names[device])
    trouble = outcome.trouble if outcome.status != 0 else f"there is no such GPU; this machine has {len(names)}"
    report.add("FAILED", f"GPU {device}", trouble)
    return None


def check(shell: Shell, report: Report, arguments: argparse.Namespace, cublas: str | None) -> None:
    stages, cost_model = arguments.stages or list(STAGES), arguments.manifest["cost_model"]
    deadline = Deadline.after(
        sum(STAGES[stage][1] for stage in stages) if arguments.seconds is None else arguments.seconds
    )
    report.say(f"# GPU check of {arguments.manifest['version']}, for {cost_model['name']}\n")
    if not (name := find_gpu(shell, report, arguments.device, deadline.part(1 / 2))):
        return
    report.say(f"GPU {arguments.device}: {name}. {platform.system()} {platform.release()}.")
    report.keep("machine", {"device_name": name, "version": arguments.manifest["version"]})
    machine = Machine(
        shell, report, arguments.artifacts, cost_model, arguments.device, name, cublas, arguments.sanitizer
    )
    if machine.simulated:
        report.say(NO_GPU_SPEEDS)
    elif shutil.which("nvidia-smi"):  # the log gets the driver's version, and whatever else is using the card
        shell.run(deadline.part(1 / 8), "nvidia-smi")
    for done, stage in enumerate(stages):
        perform, seconds = STAGES[stage]
        limit = deadline.part(seconds / sum(STAGES[later][1] for later in stages[done:]))
        report.heading(stage.capitalize())
        perform(machine, limit if arguments.seconds else Deadline.after(min(seconds, limit.left)))
        report.summarize(stage, machine.simulated)


def main() -> None:
    arguments, started = parse_arguments(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running programs are stopped too
    out = Path(os.environ.get("OUT") or FOLDER, "-".join(arguments.stages))
    try:
        out.mkdir(parents=True, exist_ok=True)
        with (
            (out / "report.md").open("w") as file,
            (out / "results.jsonl").open("w") as results,
            (out / "log.txt").open("w") as log,
            tempfile.TemporaryDirectory(prefix="nncc-gpu-check-") as work,
        ):
            report, cublas = Report(file, results), find_cublas()
            unpack(Path(work), arguments.artifacts)
            check(Shell(Path(work), log, prepare_environment(cublas)), report, arguments, cublas)
            report.conclude(time.monotonic() - started)
    except OSError as error:
        sys.exit(f"run: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"The report is {out / 'report.md'}, with results.jsonl and log.txt beside it.")
    sys.exit(1 if report.failures else 0)


if __name__ == "__main__":
    main()
