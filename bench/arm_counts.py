"""Counts the instructions of a step on AArch64 under qemu, has llvm-mca judge its inner loops, and prints a table."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from contenders import output_of, say
from cross import Platform, build_steps
from method import ROOT, Setup, artifact_folder, print_markdown

WORKLOADS = ["mlp_big", "resnet", "gpt"]
FMA_UNITS = {"neoverse-n1": 2, "neoverse-v2": 4}
INSTRUCTION_BYTES = 4
LEAST_SHARE = 0.005  # of a step's multiply-adds, for a loop to count
ITERATIONS = 200


@dataclass
class Loop:
    body: list[str]
    multiply_adds: int  # executed in a step

    def share_of_peak(self, cpu: str) -> float:
        command = "llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"
        text = "\n".join(["loop:", *self.body[:-1], "b.ne loop"])
        report = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
        cycles = int(re.findall(r"Total Cycles: +(\d+)", report)[0])
        return ITERATIONS * sum(map(is_multiply_add, self.body)) / FMA_UNITS[cpu] / cycles

    def is_product(self) -> bool:
        """An epilogue or a transform stores its results, and a product keeps them."""
        return not any(line.startswith("st") and "[sp" not in line for line in self.body)

    def spills(self) -> bool:
        return any("[sp" in instruction for instruction in self.body)


def is_multiply_add(instruction: str) -> bool:
    return re.match(r"fml[as]\s+v\d+\.4s", instruction) is not None


def disassemble(program: Path) -> dict[int, str]:
    text = output_of("llvm-objdump-19", "-d", "--no-show-raw-insn", program)
    return {
        int(address, 16): line for address, line in re.findall(r"^ *(\w+):\s+(.*?) *(?://.*)?$", text, re.MULTILINE)
    }


def count_executions(program: Path, plugin: Path, steps: int) -> Counter[int]:
    """By the instruction's address."""
    command = "qemu-aarch64", "-cpu", "neoverse-n1", "-plugin", str(plugin), str(program), "1", str(steps), "1"
    counts: Counter[int] = Counter()
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines():
        start, length, count = map(int, line.split())
        counts.update(dict.fromkeys(range(start, start + length * INSTRUCTION_BYTES, INSTRUCTION_BYTES), count))
    return counts


def find_inner_loops(code: dict[int, str], counts: Counter[int]) -> list[Loop]:
    """Those with no other backward branch inside. What is seldom executed is left out of a body."""
    loops, last_end = [], 0
    for end in sorted(counts):
        branch = re.match(r"(?:b\.\w+|b|cbn?z|tbn?z)\s.*?0x(\w+) <", code[end])
        if branch and (start := int(branch[1], 16)) <= end:
            places = [at for at in range(start, end + 1, INSTRUCTION_BYTES) if 2 * counts[at] > counts[end]]
            if start > last_end:
                body = [re.sub(r"0x\w+ <.*", "loop", code[at]) for at in places]
                loops.append(Loop(body, sum(counts[at] for at in places if is_multiply_add(code[at]))))
            last_end = end
    return loops


def judge(program: Path, plugin: Path, cpu: str) -> list[str]:
    code = disassemble(program)
    counts = count_executions(program, plugin, 1) - count_executions(program, plugin, 0)
    total = sum(count for address, count in counts.items() if is_multiply_add(code[address]))
    loops = [
        loop
        for loop in find_inner_loops(code, counts)
        if loop.is_product() and loop.multiply_adds >= LEAST_SHARE * total
    ]
    shares, covered = [loop.share_of_peak(cpu) for loop in loops], sum(loop.multiply_adds for loop in loops)
    for loop, share in zip(loops, shares, strict=True):
        say(f"{loop.multiply_adds / total:.1%} of the multiply-adds at {share:.0%}, in {len(loop.body)} instructions")
    mean = covered / sum(loop.multiply_adds / share for loop, share in zip(loops, shares, strict=True))
    figures = f"{covered / total:.0%}", f"{mean:.0%}", f"{min(shares):.0%}", str(sum(map(Loop.spills, loops)))
    return [f"{counts.total() / total:.2f}", *figures]


def count_on_arm(names: list[str], setup: Setup) -> None:
    heading = "Instructions for each multiply-add", "Of those, in the loops", "Loops: share of the peak", "The least"
    table = [["Workload", "Core", *heading, "Loops that spill"]]
    with artifact_folder() as folder:
        plugin = folder / "count_blocks.so"
        output_of("cc", "-shared", "-fPIC", ROOT / "bench/platforms/count_blocks.c", "-o", plugin)
        for name in names:
            for cpu in FMA_UNITS:
                platform = Platform(cpu, "aarch64-linux-gnu", cpu, ("aarch64-linux-gnu-gcc", "-static"))
                table.append([name, cpu, *judge(build_steps(setup, name, platform, folder), plugin, cpu)])
    print_markdown(table)
