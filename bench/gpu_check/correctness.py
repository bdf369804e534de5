"""The stages that look for mistakes: each model beside its x86 run, and under compute-sanitizer."""

import re
from functools import partial

from catalog import Artifact
from commands import Deadline, Outcome
from findings import Machine

DIFFER = 1  # the status of compare-artifacts
MANY = {"gan": 140, "mnist": 4}  # instances at once: a persistent kernel in more blocks than run at a time, and a graph
TOOLS = ["memcheck", "initcheck", "synccheck", "racecheck"]  # the slowest last, with the time that the others leave


def first_difference(outcome: Outcome) -> str:
    """The line before the verdict has the values."""
    found = re.search(r"^(.*)\nDIFFERENT", outcome.out, re.MULTILINE)
    return found[1] if found else outcome.trouble


def run_control(machine: Machine, suffix: str, percent: int, deadline: Deadline, *flags: str) -> None:
    artifacts = f"control/x86{suffix}.so", f"control/nvptx{suffix}.so"
    outcome = machine.shell.run(deadline, "libexec/compare-artifacts", *artifacts, str(machine.device), *flags)
    report, name = machine.report, f"control{suffix}"
    if outcome.status == DIFFER and "DIFFERENT" in outcome.out:
        report.add("passed", name, f"gradients that are {percent}% off are noticed: {first_difference(outcome)}")
    else:
        report.add("FAILED", name, outcome.trouble if outcome.status != 0 else "two different models agreed")


def compare(machine: Machine, wrapper: list[str], artifact: Artifact, deadline: Deadline) -> Outcome:
    pair, flags = (f"x86/{artifact.name}.so", artifact.path), ["--16-bit"] * artifact.is_rounded
    return machine.shell.run(deadline, *wrapper, "libexec/compare-artifacts", *pair, str(machine.device), *flags)


def compare_instances(machine: Machine, artifact: Artifact, deadline: Deadline) -> None:
    count = f"--instances={2 if machine.simulated else MANY[artifact.name]}"
    outcome = machine.shell.run(deadline, "libexec/compare-artifacts", count, artifact.path, str(machine.device))
    judge(machine, f"instances of {artifact.name}", outcome)


def judge(machine: Machine, subject: str, outcome: Outcome) -> None:
    violated = machine.simulated and outcome.err  # the simulator reports some mistakes only there
    if outcome.status == 0 and not violated:
        machine.report.add("passed", subject, outcome.out.splitlines()[-1])
    else:
        machine.report.add("FAILED", subject, first_difference(outcome))
        machine.report.advise(1, f"Find the mistake in {subject} before timing it; the stage sanitizer may show it.")


def compare_with_x86(machine: Machine, deadline: Deadline) -> None:
    artifacts = machine.runnable("checked")
    run_control(machine, "", 1, deadline.part(1 / 4))
    if any(artifact.is_rounded for artifact in artifacts):
        run_control(machine, "-f16", 10, deadline.part(1 / 4), "--16-bit")

    outcomes = machine.shell.each_done(
        deadline.part(5 / 6), [partial(compare, machine, [], artifact) for artifact in artifacts]
    )
    for artifact, outcome in zip(artifacts, outcomes, strict=True):
        judge(machine, artifact.name, outcome)
    for artifact, limit in deadline.share_among([artifact for artifact in artifacts if artifact.name in MANY]):
        compare_instances(machine, artifact, limit)


def complaints(outcome: Outcome) -> list[str]:
    lines = re.findall(r"^========= (\S.*)$", outcome.out + outcome.err, re.MULTILINE)
    return [line for line in lines if line != "COMPUTE-SANITIZER" and "SUMMARY: 0 " not in line]


def cannot_watch(machine: Machine, complaint: str) -> bool:
    return "Device not supported" in complaint or (machine.simulated and "first instrumented API call" in complaint)


def run_tool(machine: Machine, artifacts: list[Artifact], wrapper: list[str], tool: str, deadline: Deadline) -> bool:
    """False if the sanitizer cannot work on this machine."""
    report, clean, unfinished = machine.report, [], []
    wrapper = [*wrapper, "--tool", tool, "--error-exitcode", "99", "--print-limit", "10"]
    outcomes = machine.shell.together(
        deadline, [partial(compare, machine, wrapper, artifact) for artifact in artifacts]
    )
    for model, outcome in zip((artifact.name for artifact in artifacts), outcomes, strict=True):
        found = complaints(outcome)
        if obstacle := next((line for line in found if cannot_watch(machine, line)), None):
            report.add("skipped", "compute-sanitizer", f"it cannot watch this GPU: {obstacle}")
            return False
        if found or outcome.status:
            report.add("FAILED", f"{tool} of {model}", found[0] if found else first_difference(outcome))
            report.advise(1, f"Mend what {tool} found in {model}; log.txt has the kernel and the address.")
        elif outcome.status is None:
            unfinished.append(model)
        else:
            clean.append(model)
    if clean:
        report.add("passed", tool, f"found nothing in {', '.join(clean)}")
    if unfinished:
        report.add("skipped", tool, f"ran out of time on {', '.join(unfinished)}")
    return True


def sanitize(machine: Machine, deadline: Deadline) -> None:
    if not machine.sanitizer:
        machine.report.add("skipped", "compute-sanitizer", "it is not installed")
        return
    artifacts = [artifact for artifact in machine.runnable("checked") if not artifact.is_heavy]
    for done, tool in enumerate(TOOLS):
        if not run_tool(machine, artifacts, [machine.sanitizer], tool, deadline.part(1 / (len(TOOLS) - done))):
            return
