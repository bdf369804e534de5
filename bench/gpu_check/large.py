"""The stage that times a step of GPT-2 124M, and attention alone, beside PyTorch. All are in bf16."""

from commands import Deadline
from findings import Machine, Record, figure, times
from rivals import COMPILED, GRAPHS, find_rivals, time_rival
from timing import assemble, costliest, heavy_us, print_profile, profile

AIMS = {"gpt2-bf16": 0.8, "gpt2-bf16-cublas": 1}  # over torch.compile
ATTENTION_SLACK = 1.5  # a slowdown beside PyTorch's attention that is worth a line of advice
NAMED_LAUNCHES = 3


def report_attention(machine: Machine, functions: dict[str, Record], theirs: dict[str, float]) -> None:
    table = [
        ["Causal attention with gradients: batch, heads, length, width", "nncc, us", "PyTorch, us", "Over PyTorch"]
    ]
    for function, record in functions.items():
        sizes, ours = ", ".join(function.split("_")[1:]), heavy_us(record, "attention", "rows")
        peer = theirs[function] * 1e3 if function in theirs else None
        ratio = machine.ratio(peer, ours)
        table.append([sizes, machine.time(ours), machine.time(peer), times(ratio)])
        if ratio and ratio * ATTENTION_SLACK < 1:
            us, text, _ = costliest(record)[0]
            change = f"Attention of {sizes} is {times(1 / ratio)} as slow as PyTorch's, with {figure(us)} us in {text}"
            machine.report.advise(1 / ratio, f"{change}; see attention_tiling.c, and the stage races.")
    machine.report.table(table)


def report_gpt2(machine: Machine, steps: dict[str, Record], peers: dict[str, float | None]) -> None:
    table = [["A step of GPT-2, host to host", "ms", "Over torch.compile"]]
    rows = {**{name: step["call_us"] / 1e3 for name, step in steps.items()}, **peers}
    ratios = {name: machine.ratio(peers.get(COMPILED.name), ms) for name, ms in rows.items()}
    machine.report.table(table + [[name, machine.time(ms), times(ratios[name])] for name, ms in rows.items()])
    for name, wanted in AIMS.items():
        machine.report.aim(f"{name} over torch.compile", wanted, reached := ratios.get(name))
        if name in steps and (not reached or reached < wanted):
            kinds = "; ".join(
                f"{figure(us / 1e3)} ms in {text}" for us, text, _ in costliest(steps[name])[:NAMED_LAUNCHES]
            )
            machine.report.advise(wanted / reached if reached else 1, f"{name} spends {kinds}.")


def time_large_models(machine: Machine, deadline: Deadline) -> None:
    artifacts = machine.runnable("large")
    if not artifacts:
        return
    machine.shell.together(deadline.part(1 / 3), assemble(machine, artifacts))
    steps: dict[str, Record] = {}
    attention: dict[str, Record] = {}
    for artifact, limit in deadline.part(1 / 2).share_among(artifacts):
        if not (functions := profile(machine, limit, artifact)):
            continue
        machine.report.add("passed", artifact.name, f"profiled {', '.join(functions)}")
        if artifact.model == "attention":
            attention = functions
        else:
            steps[artifact.name] = functions["train_step"]
            print_profile(machine, artifact.name, functions["train_step"])

    gpt2 = "gpt2-token" if machine.simulated else "gpt2"
    theirs: dict[str, float] = {}
    peers: dict[str, float | None] = {}
    if find_rivals(machine, [GRAPHS], deadline.part(1 / 4)):
        theirs = time_rival(machine, GRAPHS, [*attention, *[gpt2] * bool(steps)], deadline.part(1 / 3))
        peers[GRAPHS.name] = theirs.get(gpt2)
        peers[COMPILED.name] = time_rival(machine, COMPILED, [gpt2] * bool(steps), deadline).get(gpt2)
    report_attention(machine, attention, theirs)
    if any(artifact.model == "gpt" for artifact in artifacts):
        report_gpt2(machine, steps, peers)
