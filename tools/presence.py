"""Measures the presence events in simulated homes: entries while away, exits and guest mode."""

from argparse import ArgumentParser
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle
from operator import itemgetter
from statistics import median

from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.events import VisitEventType
from visitor_detection.engine.intervals import clip_intervals, merge_intervals, sum_durations
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.presence.entries import EntryDetector
from visitor_detection.engine.presence.models import PresenceEventType
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

from .simulator import FLOOR_PLANS, Recording, Scenario, simulate
from .simulator.partner import simulate_phone
from .simulator.scenario import SimulationRandom

SEEDS = range(700, 704)
DAYS = 21
TRAINING_DAYS = 3
SENSORS = ("medium", "slow", "mixed", "fast")
PERSON = "person.resident"
ENTRY_DURATION = 10 * MINUTE


@dataclass
class EventLog:
    """When each presence event and each start of an ongoing visit reached the automations."""

    times: dict[str, list[float]] = field(default_factory=dict)

    def get_times(self, event_type: str) -> list[float]:
        return self.times.get(event_type, [])


def collect_events(recording: Recording) -> EventLog:
    """Run the engine over `recording`, and return its events."""
    changes = recording.changes
    engine = Engine(recording.layout, DetectionSettings(), changes[0][0])
    engine.process_changes(changes, changes[-1][0])
    log = EventLog()
    for event in engine.pending_presence_events:
        log.times.setdefault(event.event_type, []).append(event.time + LOOKAHEAD)
    log.times[VisitEventType.STARTED] = [
        event.time + LOOKAHEAD
        for event in engine.pending_events
        if event.event_type is VisitEventType.STARTED and event.visit and event.visit.end is None
    ]
    return log


def find_entry_alarms(recording: Recording) -> list[float]:
    """Return the times of the entry events after training. They do not depend on the detector."""
    changes = recording.changes
    preprocessor = Preprocessor(recording.layout)
    detector = EntryDetector(recording.layout)
    times = [time for time, _, _ in changes]
    start = int(times[0])
    alarms = []
    while start < times[-1]:
        part = changes[bisect_left(times, start) : bisect_left(times, start + DAY + LOOKAHEAD)]
        batch = preprocessor.transform(part, start, start + DAY)
        alarms += [event.time + LOOKAHEAD for event in detector.transform(batch)]
        start = batch.end
    return [time for time in alarms if time > times[0] + TRAINING_DAYS * DAY]


def simulate_homes(**parameters: object) -> Iterator[Recording]:
    """Yield a home for each of `SEEDS`, with these `Scenario` parameters."""
    for seed, plan, sensors in zip(SEEDS, cycle(FLOOR_PLANS), cycle(SENSORS)):
        scenario = Scenario(seed, DAYS, floor_plan=plan, sensors=sensors)
        yield simulate(replace(scenario, **parameters))  # type: ignore[arg-type]


def add_changes(recording: Recording, changes: list[Change]) -> Recording:
    start = recording.changes[0][0]
    end = recording.changes[-1][0]
    added = [(max(start, time), key, state) for time, key, state in changes if time < end]
    return replace(recording, changes=sorted(recording.changes + added, key=itemgetter(0)))


def add_phone(recording: Recording, kind: str, rng: SimulationRandom) -> Recording:
    """Add a phone that is `prompt`, `late`, or prompt but `stuck` away for four days."""
    if kind == "late":
        states = simulate_phone(recording.absences, rng)
    else:
        reports = [
            (start + rng.sample_duration(1, 8), end + rng.uniform(-120, 30))
            for start, end in recording.absences
            if end - start > 15 * MINUTE
        ]
        if kind == "stuck":
            start = reports[len(reports) // 2][0]
            reports = merge_intervals([*reports, (start, start + 4 * DAY)])
        states = [(0, False)]
        for start, end in reports:
            states += [(start, True), (end, False)]
    with_person = replace(recording, devices=recording.devices | {"persons": (PERSON,)})
    return add_changes(with_person, [(time, PERSON, state) for time, state in states])


def choose_entry_times(recording: Recording) -> list[float]:
    """Return a time in each of the last three complete absences of over an hour."""
    return [
        start + 30 * MINUTE
        for start, end in recording.absences
        if start + HOUR < end < recording.changes[-1][0]
    ][-3:]


def add_entry(recording: Recording, time: float, by_door: bool) -> Recording:
    """Add someone who comes in at `time` and walks through the rooms for `ENTRY_DURATION`."""
    sensors = [keys[0] for keys in recording.rooms.values() if keys]
    door = recording.doors[0]
    changes: list[Change] = []
    for opening in (time, time + ENTRY_DURATION) if by_door else ():
        changes += [(opening, door, True), (opening + 8, door, False)]
    for offset, sensor in zip(range(2, ENTRY_DURATION, 40), cycle(sensors)):
        changes += [(time + offset, sensor, True), (time + offset + 30, sensor, False)]
    return add_changes(recording, changes)


def find_delay(times: list[float], start: float, timeout: float) -> float | None:
    """Return the seconds from `start` to the next of the sorted `times`, if within `timeout`."""
    index = bisect_left(times, start)
    return times[index] - start if index < len(times) and times[index] - start <= timeout else None


def format_delays(delays: list[float | None]) -> str:
    found = [delay / MINUTE for delay in delays if delay is not None]
    times = f", median {median(found):.1f} min, worst {max(found):.1f} min" if found else ""
    return f"{len(found)} of {len(delays)}{times}"


def measure_entries() -> None:
    """Print the false alarms of homes that nobody enters, and the delay of inserted entries."""
    print("| Home | False alarms | Returns | Entries by the door | Entries without it |")
    print("|---|---|---|---|---|")
    cases = {
        "Prompt phone": ("prompt", {}),
        "Late phone": ("late", {}),
        "Stuck phone": ("stuck", {}),
        "Pet": ("prompt", {"pet": True}),
        "Vacuum": ("prompt", {"vacuum": True}),
    }
    for name, (phone, parameters) in cases.items():
        false_count = 0
        return_count = 0
        delays: dict[bool, list[float | None]] = {True: [], False: []}
        for index, home in enumerate(simulate_homes(carer_visits=0, other_visits=0, **parameters)):
            recording = add_phone(home, phone, SimulationRandom(index))
            false_count += len(find_entry_alarms(recording))
            return_count += sum(
                end - start > 15 * MINUTE and end > home.changes[0][0] + TRAINING_DAYS * DAY
                for start, end in home.absences
            )
            for by_door, found in delays.items():
                for start in choose_entry_times(home):
                    alarms = find_entry_alarms(add_entry(recording, start, by_door))
                    found.append(find_delay(alarms, start, 2 * ENTRY_DURATION))
        cells = " | ".join(map(format_delays, delays.values()))
        print(f"| {name} | {false_count} | {return_count} | {cells} |", flush=True)


def measure_exits() -> None:
    """Print the delay of night exits, and the departures of residents who never leave their bed."""
    delays = []
    for home in simulate_homes(night_outing_probability=0.3):
        departures = collect_events(home).get_times(PresenceEventType.HOME_EMPTIED)
        midnight = home.changes[0][0]
        delays += [
            find_delay(departures, start, end - start)
            for start, end in home.absences
            if (start - midnight) % DAY < 5 * HOUR
            and midnight + TRAINING_DAYS * DAY < start < home.changes[-1][0] - HOUR
        ]
    print(f"\nNight exits announced: {format_delays(delays)}")
    false_count = 0
    visit_count = 0
    for home in simulate_homes(resident="bedbound", planned_visits=3):
        false_count += len(collect_events(home).get_times(PresenceEventType.HOME_EMPTIED))
        visit_count += len(home.visits)
    print(f"Departures of bedbound residents: {false_count}, with {visit_count} visits", flush=True)


def get_on_intervals(starts: list[float], ends: list[float], until: float) -> list[Interval]:
    """Return the intervals from each of `starts` to the next of `ends`, or to `until`."""
    return merge_intervals(
        [(start, next((end for end in ends if end >= start), until)) for start in starts]
    )


def measure_guest_mode() -> None:
    """Print how much of each visit guest mode covers, in homes with a couple and a cat."""
    coverages = []
    false_seconds = 0.0
    for home in simulate_homes(partner="retired", phones=True, pet=True, carer_visits=0):
        log = collect_events(home)
        intervals = get_on_intervals(
            log.get_times(VisitEventType.STARTED),
            log.get_times(PresenceEventType.VISITOR_LEFT),
            home.changes[-1][0],
        )
        visits = merge_intervals([(visit.start, visit.end) for visit in home.visits])
        covered = {visit: sum_durations(clip_intervals(intervals, *visit)) for visit in visits}
        false_seconds += sum_durations(intervals) - sum(covered.values())
        coverages += [
            seconds / (end - start)
            for (start, end), seconds in covered.items()
            if start > home.changes[0][0] + TRAINING_DAYS * DAY
        ]
    on_count = sum(coverage > 0 for coverage in coverages)
    partial_count = sum(0 < coverage < 0.5 for coverage in coverages)
    weeks = len(SEEDS) * (DAYS - TRAINING_DAYS) / 7
    print(
        f"Guest mode: on for {on_count} of {len(coverages)} visits, in {partial_count} for less"
        f" than half; on without a visitor for {false_seconds / HOUR / weeks:.1f} hours a week"
    )


if __name__ == "__main__":
    measurements = {
        "entries": measure_entries,
        "exits": measure_exits,
        "guests": measure_guest_mode,
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=measurements, help="default: all")
    for name in parser.parse_args().names or measurements:
        measurements[name]()
