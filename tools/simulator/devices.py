"""Adds a lock, a people counter or a phone to a simulated home, and the faults of a lock."""

from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter
from typing import Any

from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.preprocessing.frames import JAMMED, UNLATCHED, Change
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

from .fault_injection import ALWAYS, force_state
from .partner import simulate_phone
from .recording import Recording
from .scenario import SimulationRandom

LOCK = "lock.front_door"
COUNTER = "sensor.living_people"
RESIDENT = "person.resident"


def add_lock(
    recording: Recording, relock_delay: float = 120, keep_contact: bool = False
) -> Recording:
    """Return `recording` with a lock on its first door, whose sensor stays if `keep_contact`.

    The lock reports a visitor's kind as the user name, and `resident` when the resident returns.
    """
    door = recording.doors[0]
    names = {round(visit.start): visit.kind for visit in recording.visits}
    names |= {round(end): "resident" for _, end in recording.absences}
    openings = [time for time, key, state in recording.changes if key == door and state]
    changes: list[Change] = []
    for start, end in merge_intervals([(time - 3, time + relock_delay) for time in openings]):
        nearby_names = (names.get(second) for second in range(int(start), int(start) + 40))
        changes += [(start, LOCK, next(filter(None, nearby_names), True)), (end, LOCK, False)]
    if not keep_contact:
        other_changes = [change for change in recording.changes if change[1] != door]
        recording = replace(recording, doors=recording.doors[1:], changes=other_changes)
    return _add_source(
        replace(recording, doors=[*recording.doors, LOCK]), LOCK, changes, locks=(LOCK,)
    )


def leave_lock_unlocked(recording: Recording) -> Recording:
    """Keep the lock unlocked, and report each of its uses as an unlatching of 5 seconds."""
    unlatchings = [
        change
        for time in _get_unlock_times(recording)
        for change in ((time, LOCK, UNLATCHED), (time + 5, LOCK, True))
    ]
    return _merge_changes(force_state(recording, ALWAYS, [LOCK], True), unlatchings)


def repeat_unlockings(recording: Recording, rng: SimulationRandom) -> Recording:
    """Follow half of the lock's uses with three false unlockings, 5 to 15 minutes apart."""
    unlock_times = _get_unlock_times(recording)
    changes: list[Change] = []
    for time in unlock_times:
        for _ in range(3 * rng.bernoulli(0.5)):
            time += rng.uniform(5, 15) * MINUTE  # noqa: PLW2901
            if all(abs(time - other) > 3 * MINUTE for other in unlock_times):
                changes += [(time, LOCK, True), (time + rng.uniform(10, 60), LOCK, False)]
    return _merge_changes(recording, changes)


def add_false_jams(recording: Recording, rng: SimulationRandom, probability: float) -> Recording:
    """Report each locking as a jam with the given `probability`. The jam lasts 20 minutes."""
    jam_times = {
        time
        for time, key, state in recording.changes
        if key == LOCK and state is False and rng.bernoulli(probability)
    }
    unlock_times = _get_unlock_times(recording)
    changes = [
        (time, key, JAMMED if key == LOCK and time in jam_times else state)
        for time, key, state in recording.changes
    ]
    recoveries = [
        (time + HOUR / 3, LOCK, False)
        for time in jam_times
        if not any(time < other <= time + HOUR / 3 for other in unlock_times)
    ]
    return _merge_changes(replace(recording, changes=changes), recoveries)


def _get_unlock_times(recording: Recording) -> list[float]:
    return [time for time, key, state in recording.changes if key == LOCK and state]


def add_resident_phone(recording: Recording, rng: SimulationRandom) -> Recording:
    """Return `recording` with the phone of its only resident."""
    changes = ((time, RESIDENT, away) for time, away in simulate_phone(recording.absences, rng))
    return _add_source(recording, RESIDENT, changes, persons=(RESIDENT,))


def add_counter(
    recording: Recording, rng: SimulationRandom, false_detections_per_day: float = 4
) -> Recording:
    """Return `recording` with a people counter that counts two during parts of each visit.

    It also has `false_detections_per_day` false detections.
    """
    detected: list[Interval] = []
    for visit in recording.visits:
        time = visit.start + rng.sample_duration(0.5, 15)
        while time < visit.end:
            detected.append((time, min(visit.end, time + rng.sample_duration(0.2, 20))))
            time = detected[-1][1] + rng.sample_duration(0.5, 40)
    detected += [
        (time, time + rng.log_uniform(10, 290))
        for time in _sample_times(recording, rng, false_detections_per_day)
    ]
    changes = (
        change
        for start, end in merge_intervals(detected)
        for change in ((start, COUNTER, 2), (end, COUNTER, 1))
    )
    return _add_source(recording, COUNTER, changes, counters=(COUNTER,))


def _sample_times(recording: Recording, rng: SimulationRandom, per_day: float) -> list[float]:
    start = recording.changes[0][0]
    end = recording.changes[-1][0]
    return [rng.uniform(start, end) for _ in range(round(per_day * (end - start) / DAY))]


def _add_source(
    recording: Recording, key: str, changes: Iterable[Change], **devices: Any
) -> Recording:
    """Return `recording` with the source `key`, initially off, and the layout's `devices`."""
    start = recording.changes[0][0]
    end = recording.changes[-1][0]
    added = [(start, key, False), *(change for change in changes if start < change[0] <= end)]
    return _merge_changes(replace(recording, devices=recording.devices | devices), added)


def _merge_changes(recording: Recording, changes: Iterable[Change]) -> Recording:
    return replace(recording, changes=sorted([*recording.changes, *changes], key=itemgetter(0)))
