#!/usr/bin/env python3
"""Makes a new folder whose `run` checks and times nncc on another machine's GPU."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from filecmp import cmp
from pathlib import Path

sys.dont_write_bytecode = True
from catalog import VARIANTS, Artifact, list_artifacts  # noqa: E402

MAX_BYTES = 39_000_000
HERE = Path(__file__).resolve().parent
MODELS = HERE.parent.parent / "models"
PROGRAMS = ["bin/nncc-bench", "libexec/compare-artifacts", "lib/libnncc_runtime.so.2"]
CONTROLS = {"": ("f32", 1.01), "-f16": ("f16", 1.1)}  # the precision, and the factor of the gradients


def say(message: str) -> None:
    print(f"pack: {message}\n", end="", file=sys.stderr, flush=True)


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def source_of(model: str) -> Path:
    return MODELS / f"{model}.c" if (MODELS / f"{model}.c").is_file() else HERE / "models" / f"{model}.c"


@dataclass
class Packer:
    build: Path
    folder: Path
    mcpu: str

    def compile(self, source: Path, path: str, *flags: str) -> None:
        output = self.folder / path
        output_of(self.build / "bin/nncc", source, "-o", output, *flags)
        output.with_suffix(".h").unlink()

    def compile_for_x86(self, source: Path, path: str, precision: str, *flags: str) -> None:
        precision = "f32" if precision == "tf32" else precision
        self.compile(source, path, "-mcpu", "x86-64-v3", "-precision", precision, *flags)

    def add(self, artifact: Artifact) -> None:
        say(f"compiling {artifact.name}")
        source, sizes = source_of(artifact.model), artifact.sizes.split()
        mcpu = next((variant for variant in artifact.variants if variant.startswith("sm_")), self.mcpu)
        flags = [word for variant in artifact.variants for word in VARIANTS[variant].split()]
        knob = ["-knob", artifact.knob] if artifact.knob else []
        self.compile(source, artifact.path, "-target", "nvptx", "-mcpu", mcpu, *sizes, *flags, *knob)
        if "checked" in artifact.roles:
            self.compile_for_x86(source, f"x86/{artifact.name}.so", artifact.precision, *sizes)

    def add_control(self, suffix: str) -> None:
        """Two models that the comparison must tell apart."""
        precision, factor = CONTROLS[suffix]
        source = source_of("tanh_mlp")
        with tempfile.TemporaryDirectory() as temporary:
            changed = Path(temporary, source.name)
            changed.write_text(source.read_text().replace('"opt", loss', f'"opt", nn_mul(loss, {factor})'))
            self.compile_for_x86(changed, f"control/x86{suffix}.so", precision)
        self.compile(source, f"control/nvptx{suffix}.so", "-target=nvptx", "-mcpu", self.mcpu, "-precision", precision)

    def add_programs(self) -> None:
        for program in PROGRAMS:
            output_of("objcopy", "--compress-debug-sections", self.build / program, self.folder / program)
        libraries = output_of("ldd", self.build / PROGRAMS[-1])
        for jansson in re.findall(r"libjansson.* => (.*) \(0x", libraries):
            shutil.copy(jansson, self.folder / "lib")  # the runtime looks beside itself first
        for scripts, name in ((HERE, "scripts"), (HERE.parent / "peers", "peers")):
            for script in scripts.glob("*.py"):
                shutil.copy(script, self.folder / name)

    def drop_if_unchanged(self, artifact: Artifact) -> bool:
        """A knob that has no alternative leaves the same bytes."""
        path = self.folder / artifact.path
        if is_same := bool(artifact.knob) and cmp(path, path.with_name(f"{artifact.base}.so"), shallow=False):
            path.unlink()
        return is_same

    def describe(self, artifacts: list[Artifact]) -> None:
        commit = subprocess.run(
            ["git", "-C", HERE, "describe", "--always", "--dirty"], capture_output=True, check=False
        )
        version = output_of(self.build / "bin/nncc", "--version").strip()
        manifest = {
            "version": f"{version}, commit {commit.stdout.decode().strip() or 'unknown'}",
            "cost_model": json.loads(output_of(self.build / "libexec/print-cost-model", self.mcpu)),
            "artifacts": [asdict(artifact) for artifact in artifacts],
        }
        (self.folder / "manifest.json").write_text(json.dumps(manifest, indent=1))

    def compress(self) -> None:
        """PTX is text, and shrinks to a tenth."""
        with zipfile.ZipFile(self.folder / "nvptx.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted((self.folder / "nvptx").iterdir()):
                archive.write(path, f"nvptx/{path.name}")
        shutil.rmtree(self.folder / "nvptx")

    def pack(self, artifacts: list[Artifact]) -> None:
        for name in ("bin", "control", "lib", "libexec", "nvptx", "peers", "scripts", "x86"):
            (self.folder / name).mkdir(parents=True)
        self.add_programs()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(self.add_control, CONTROLS))
            list(pool.map(self.add, artifacts))
        self.describe([artifact for artifact in artifacts if not self.drop_if_unchanged(artifact)])
        self.compress()
        size = sum(path.stat().st_size for path in self.folder.rglob("*"))
        if size >= MAX_BYTES:
            sys.exit(f"pack: error: {self.folder} has {size} bytes, and should have fewer than {MAX_BYTES}")
        shutil.copy(HERE / "run", self.folder)  # last, so that a folder that failed cannot be run
        say(f"copy {self.folder} ({size // 1_000_000 + 1} MB) to a machine with a GPU, and start its run")


def main() -> None:
    parser = argparse.ArgumentParser(prog="pack", description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("models", nargs="*", metavar="MODEL", help="as mnist or gpt2-bf16; default all")
    parser.add_argument(
        "--mcpu", default="sm_90", choices=["sm_80", "sm_86", "sm_89", "sm_90", "sm_75"], help="the card"
    )
    parser.add_argument("--token-sizes", action="store_true", help="shrink the large models, for the simulator")
    arguments = parser.parse_intermixed_args()
    artifacts = list_artifacts(arguments.token_sizes)
    known = ", ".join(sorted({artifact.base for artifact in artifacts}))
    for name in arguments.models:
        if not any(artifact.is_named(name) for artifact in artifacts):
            sys.exit(f"pack: error: unknown model '{name}'; choose from {known}")
    if arguments.folder.exists():
        sys.exit(f"pack: error: {arguments.folder} exists already")
    if arguments.models:
        artifacts = [artifact for artifact in artifacts if any(map(artifact.is_named, arguments.models))]
    if arguments.mcpu == "sm_75":
        artifacts = [artifact for artifact in artifacts if not {"tf32", "sm_80"} & set(artifact.variants)]
    try:
        Packer(arguments.build, arguments.folder, arguments.mcpu).pack(artifacts)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"pack: error: {error}")


if __name__ == "__main__":
    main()
