"""The stage that races the cost model's choices against alternatives that were compiled with -knob."""

from collections import defaultdict
from dataclasses import dataclass

from catalog import Artifact
from commands import Deadline
from findings import Machine, Record, figure, times
from timing import assemble, profile, time_run
from workloads import provide_images

MARGIN = 1.05  # a smaller gain may be noise
LEAST_GAIN_US = 0.5  # events resolve no less
SHOWN_WINS = 20


@dataclass
class Site:
    """The kernels of one shape in one function, with the time of the launches that they are in."""

    kernel: Record
    us: float = 0


def time_sites(record: Record) -> dict[int, Site]:
    sites: dict[int, Site] = {}
    for launch in record["launches"]:
        for number, kernel in {kernel["site"]: kernel for kernel in reversed(launch["kernels"])}.items():
            sites.setdefault(number, Site(kernel)).us += launch["us"]
    sites.pop(-1, None)
    return sites


def race_persistence(machine: Machine, base: Artifact, other: Artifact, deadline: Deadline) -> list[str]:
    """By whole runs, since a persistent kernel takes many steps in a launch."""
    ours, theirs = (time_run(machine, deadline, artifact).get("train_ms") for artifact in (base, other))
    launches = [len(profile(machine, deadline, a).get("train_step", {}).get("launches", [])) for a in (base, other)]
    ratio = machine.ratio(ours, theirs)
    if ratio and ratio > MARGIN and launches[0] != launches[1]:
        wanted = "a persistent kernel" if launches[1] == 1 else f"{launches[1]} launches"
        change = f"{base.name} runs {times(ratio)} as fast as {wanted}; correct one_block_slowdown in scheduler.c."
        machine.report.advise(ratio, change)
    return [base.name, str(launches[0]), machine.time(ours), str(launches[1]), machine.time(theirs), times(ratio)]


class MappingRace:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.profiles: dict[str, dict[str, Record]] = {}
        self.gains: dict[str, dict[str, float | None]] = defaultdict(dict)  # of the whole, by base and knob
        self.wins: dict[tuple[str, str, int], tuple[float, str, Site, Site]] = {}  # the best at each site

    def race(self, base: Artifact, other: Artifact, deadline: Deadline) -> None:
        if base.name not in self.profiles:
            self.profiles[base.name] = profile(self.machine, deadline, base)
        ours, theirs = self.profiles[base.name], profile(self.machine, deadline, other)
        if not ours or not theirs:
            return
        totals = (sum(record["device_us"] for record in side.values()) for side in (ours, theirs))
        self.gains[base.name][other.knob] = self.machine.ratio(*totals)
        for function, record in ours.items():
            alternatives = time_sites(theirs[function])
            for number, site in time_sites(record).items():
                self.compare((base.name, function, number), other.knob, site, alternatives.get(number, site))

    def compare(self, key: tuple[str, str, int], knob: str, site: Site, other: Site) -> None:
        ratio = self.machine.ratio(site.us, other.us) or 0
        has_won = ratio > self.wins.get(key, (MARGIN,))[0] and site.us - other.us > LEAST_GAIN_US
        if has_won and site.kernel["mapping"] != other.kernel["mapping"]:
            self.wins[key] = ratio, knob, site, other

    def report(self) -> None:
        report, knobs = self.machine.report, sorted({knob for gains in self.gains.values() for knob in gains})
        rows = [[name, *(times(gains.get(knob)) for knob in knobs)] for name, gains in self.gains.items()]
        report.table([["Speed with one knob set everywhere", *knobs], *rows])
        table = [["Kernel that the cost model misjudged", "Its choice", "Faster", "us", "Gain"]]
        for (name, _, _), (ratio, knob, site, other) in sorted(self.wins.items(), key=lambda win: -win[1][0]):
            kernel, better = f"{name}: {site.kernel['form']} {site.kernel['axes']}", other.kernel["mapping"]
            table.append([kernel, site.kernel["mapping"], f"{knob}: {better}", figure(site.us), times(ratio)])
            report.advise(ratio, f"{kernel} is {times(ratio)} as fast with -knob {knob}: {better}.")
        report.table(table[: SHOWN_WINS + 1], text_columns=3)


def race_alternatives(machine: Machine, deadline: Deadline) -> None:
    by_name = {artifact.name: artifact for artifact in machine.artifacts}
    others = sorted(machine.runnable("alternative"), key=lambda artifact: not artifact.knob.startswith("persistent"))
    if not others:
        return
    provide_images(machine)
    bases = list(dict.fromkeys(by_name[other.base] for other in others))
    machine.shell.together(deadline.part(1 / 2), assemble(machine, bases + others))
    persistence = [["Persistent or not", "Launches", "Run, ms", "Launches, if reversed", "Run, ms", "Gain"]]
    mappings, raced = MappingRace(machine), 0
    for other, limit in deadline.share_among(others):
        if not deadline.left:
            machine.report.add("skipped", "races", f"ran out of time with {len(others) - raced} to go")
            break
        if other.knob.startswith("persistent"):
            persistence.append(race_persistence(machine, by_name[other.base], other, limit))
        else:
            mappings.race(by_name[other.base], other, limit)
        raced += 1
    machine.report.say(f"- Raced {raced} alternatives.")
    machine.report.table(persistence)
    mappings.report()
