"""Each kind of sensor fault in a simulated care home, and its healthy counterpart."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
import math
from random import Random

import pytest

from tests.engine.frames import round_trip_json
from tools.simulator import Scenario, fault_injection, simulate
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.preprocessing.faults import FaultKind
from visitor_detection.engine.preprocessing.frames import LOST, ONSET
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.units import DAY, HOUR, MINUTE

pytestmark = pytest.mark.slow

DOOR = "binary_sensor.front_door"
KITCHEN = "binary_sensor.kitchen_motion"
FAULT_START = Scenario.start + 10 * DAY
FAULT_INTERVAL = (FAULT_START, math.inf)


def transform(preprocessor, changes, start, end):
    """Return the frames from `start` to `end`, continuing after child detected stall."""
    frames = []
    while start < end:
        first = bisect_left(changes, (start,))
        last = bisect_left(changes, (end + LOOKAHEAD,))
        batch = preprocessor.transform(changes[first:last], start, end)
        frames += batch.iter_frames()
        start = batch.end
    return frames


@cache
def simulate_care_home(**options):
    return simulate(Scenario(**{"days": 15, "planned_visits": 3, "other_visits": 0.3} | options))


@dataclass
class Output:
    """A preprocessor, its frames, and every fault that it reported at the end of an hour."""

    preprocessor: Preprocessor
    frames: list = field(default_factory=list)
    reported_faults: set = field(default_factory=set)

    def get_frames(self, start, end=math.inf):
        return [frame for frame in self.frames if start <= frame.start < end]

    def get_openings(self, start=0):
        return [time for frame in self.get_frames(start) for time in frame.openings]

    def get_edge_times(self, index, kind, start=0, end=math.inf):
        edges = (edge for frame in self.get_frames(start, end) for edge in frame.edges)
        return [edge[0] for edge in edges if edge[1:] == (index, kind)]

    def get_faults(self):
        faults = self.preprocessor.get_faults(self.frames[-1].start)
        return {(fault.kind, fault.source) for fault in faults}


def preprocess(home, end=Scenario.start + 15 * DAY, layout=None):
    result = Output(Preprocessor(layout or home.layout))
    for start, stop in pairwise([*range(int(home.changes[0][0]), int(end), HOUR), int(end)]):
        result.frames += transform(result.preprocessor, home.changes, start, stop)
        result.reported_faults |= result.get_faults()
    return result


def get_onset_times(home, keys, start=0):
    return [time for time, key, state in home.changes if state and key in keys and time >= start]


def get_room_mask(home, room):
    return 1 << list(home.rooms).index(room)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": 2, "resident": "frail", "sensors": "slow"},
        {"seed": 3, "resident": "bedbound", "sensors": "fast"},
        {"seed": 4, "resident": "wanderer", "sensors": "fast"},
        {"seed": 5, "pet": True},
        {"seed": 6, "relative_arrival_day": 6},
        {"seed": 7, "sensors": "mixed", "other_visits": 2},
        {"seed": 8, "bursty": True, "door_routines": True, "night_outing_probability": 0.2},
        {"seed": 9, "sensors": "very-slow", "long_openings_per_day": 0.4},
    ],
    ids=str,
)
def test_healthy_home_has_no_faults(options):
    home = simulate_care_home(**options)
    result = preprocess(home)
    assert result.reported_faults == set()
    assert all(frame.observed and not frame.missing_since for frame in result.frames)
    opening_times = set(get_onset_times(home, home.doors))
    assert len(opening_times & set(result.get_openings())) > 0.98 * len(opening_times)
    onset_count = sum(kind == ONSET for frame in result.frames for *_, kind in frame.edges)
    assert onset_count > 0.99 * len(get_onset_times(home, home.layout.sensors))


@pytest.mark.parametrize("sensors", ["fast", "medium", "slow", "very-slow"])
def test_hold_is_estimated_by_first_noon(sensors):
    home = simulate_care_home(sensors=sensors, days=2)
    noon = Scenario.start + 12 * HOUR
    preprocessor = preprocess(home, noon).preprocessor
    for key in home.layout.sensors:
        change_times = [time for time, source, _ in home.changes if source == key and time < noon][
            1:
        ]
        min_duration = min(
            off - on for on, off in zip(change_times[::2], change_times[1::2], strict=False)
        )
        assert preprocessor.sources[key].hold == pytest.approx(min_duration, rel=0.07)


@pytest.mark.parametrize("left_on", [True, False])
def test_stall_after_arrival_is_missing_data(left_on):
    home = simulate_care_home()
    stall_time = next(v.start for v in home.visits if v.start > FAULT_START) + 2 * MINUTE
    interval = (stall_time, stall_time + 2 * DAY)
    stalled_home = (
        fault_injection.freeze_sources(home, interval)
        if left_on
        else fault_injection.force_state(home, interval, home.layout.sources, False)
    )
    result = preprocess(stalled_home)
    [detection_frame] = [frame for frame in result.frames if frame.missing_since]
    assert detection_frame.missing_since == pytest.approx(stall_time, abs=2 * MINUTE)
    assert detection_frame.start - stall_time < 5 * HOUR
    assert not any(
        frame.observed for frame in result.get_frames(detection_frame.start, interval[1] - MINUTE)
    )
    assert all(frame.observed for frame in result.get_frames(interval[1] + HOUR))
    assert (result.reported_faults, result.get_faults()) == ({(FaultKind.STALLED, None)}, set())


def find_departure(home):
    return next(start for start, end in home.absences if start > FAULT_START and end - start > HOUR)


def test_motion_without_arrival_reveals_missing_data():
    home = simulate_care_home()
    departure_time = find_departure(home)
    interval = (departure_time + 5, departure_time + 4.4 * HOUR)
    stalled_home = fault_injection.force_state(
        fault_injection.freeze_sources(home, interval),
        (interval[0], interval[1] + HOUR),
        [DOOR],
        False,
    )
    [detection_frame] = [frame for frame in preprocess(stalled_home).frames if frame.missing_since]
    assert detection_frame.missing_since == pytest.approx(departure_time, abs=3 * MINUTE)
    assert detection_frame.start > interval[1]


@pytest.mark.parametrize("trigger_gaps", [None, (HOUR, 9 * HOUR)], ids=["silent", "false triggers"])
def test_inactivity_after_departure_is_observed(trigger_gaps):
    home = simulate_care_home()
    start = find_departure(home) + MINUTE
    empty = fault_injection.force_state(home, (start, math.inf), home.layout.sources, False)
    if trigger_gaps:
        empty.changes.append((start + 6 * DAY, DOOR, False))
        empty = fault_injection.add_false_pulses(
            empty, (start, math.inf), KITCHEN, trigger_gaps, 60
        )
    result = preprocess(empty)
    assert all(frame.observed for frame in result.frames)
    assert result.reported_faults == set()


@pytest.mark.parametrize(("left_on", "min_days", "max_days"), [(True, 0, 1), (False, 15, 15.1)])
def test_stall_after_departure_becomes_missing_data(left_on, min_days, max_days):
    home = simulate_care_home()
    interval = (find_departure(home) + 5, math.inf)
    others = [key for key in home.layout.sources if key != KITCHEN]
    stalled = fault_injection.force_state(home, interval, [KITCHEN], left_on)
    stalled = fault_injection.force_state(stalled, interval, others, False)
    result = preprocess(stalled, FAULT_START + 18 * DAY)
    [frame] = [frame for frame in result.frames if frame.missing_since]
    assert frame.missing_since == pytest.approx(interval[0], abs=MINUTE)
    assert min_days - 0.01 < (frame.start - interval[0]) / DAY < max_days
    assert (FaultKind.STALLED, None) in result.reported_faults


@pytest.mark.parametrize("reported_away", [True, False])
def test_inactivity_without_departure_is_observed_only_if_reported_away(reported_away):
    home = simulate_care_home()
    interval = (find_departure(home) - 5 * MINUTE, math.inf)
    empty = fault_injection.force_state(home, interval, home.layout.sources, False)
    empty.changes = sorted(
        [*empty.changes, (interval[0], "person", reported_away)], key=lambda c: c[0]
    )
    result = preprocess(empty, layout=replace(home.layout, persons=("person",)))
    assert all(frame.observed for frame in result.get_frames(0, interval[0] + 2 * HOUR))
    assert result.frames[-1].observed is reported_away


@pytest.mark.parametrize(
    ("gaps", "seconds"),
    [((4320, 4320), 2), ((3000, 3000), 12), ((10 * MINUTE, 2 * HOUR), 1)],
    ids=["heartbeat", "long heartbeat", "random"],
)
def test_false_openings_are_filtered(gaps, seconds):
    home = simulate_care_home()
    result = preprocess(fault_injection.add_false_pulses(home, FAULT_INTERVAL, DOOR, gaps, seconds))
    expected = set(get_onset_times(home, [DOOR], FAULT_START + DAY))
    actual = set(result.get_openings(FAULT_START + DAY))
    assert len(actual - expected) <= 1
    assert len(expected & actual) > 0.8 * len(expected)
    assert result.reported_faults == {(FaultKind.FALSE_OPENINGS, DOOR)}


def test_indistinguishable_false_openings_are_reported_and_kept():
    home = fault_injection.add_false_pulses(
        simulate_care_home(), FAULT_INTERVAL, DOOR, (10 * MINUTE, 90 * MINUTE), 12
    )
    result = preprocess(home)
    assert result.get_faults() == {(FaultKind.FALSE_OPENINGS, DOOR)}
    assert result.get_openings() == get_onset_times(home, [DOOR])


def test_dead_door_is_unmonitored_within_36_hours():
    result = preprocess(
        fault_injection.force_state(simulate_care_home(), FAULT_INTERVAL, [DOOR], False)
    )
    assert result.get_frames(FAULT_START)[0].door_coverage == 1
    assert {
        (m.door_coverage, m.door_monitored) for m in result.get_frames(FAULT_START + 1.5 * DAY)
    } == {(0, False)}
    assert result.reported_faults == {(FaultKind.SILENT, DOOR)}


def test_polled_door_has_low_coverage():
    result = preprocess(
        fault_injection.poll_sources(simulate_care_home(), fault_injection.ALWAYS, [DOOR])
    )
    assert max(frame.door_coverage for frame in result.get_frames(FAULT_START - 7 * DAY)) < 0.3
    assert result.reported_faults == {(FaultKind.MISSED_OPENINGS, DOOR)}


def test_lossy_door_has_low_coverage():
    result = preprocess(
        fault_injection.drop_pulses(simulate_care_home(days=20), FAULT_INTERVAL, DOOR, 0.85),
        FAULT_START + 10 * DAY,
    )
    assert max(frame.door_coverage for frame in result.get_frames(FAULT_START + 7 * DAY)) < 0.5
    assert (FaultKind.MISSED_OPENINGS, DOOR) in result.reported_faults


def test_inverted_door_is_corrected_until_repaired():
    home = simulate_care_home()
    result = preprocess(fault_injection.invert_source(home, (0, FAULT_START), DOOR))
    for start, end in ((Scenario.start + DAY, FAULT_START), (FAULT_START + DAY, math.inf)):
        frames = result.get_frames(start, end)
        expected = [time for time in get_onset_times(home, [DOOR], start) if time < end]
        assert set(expected) <= {time for frame in frames for time in frame.openings}
        assert sum(len(frame.openings) for frame in frames) < 1.05 * len(expected)
        assert sum(frame.door_monitored for frame in frames) > 0.97 * len(frames)
    assert (result.reported_faults, result.get_faults()) == ({(FaultKind.INVERTED, DOOR)}, set())


def test_unused_door_does_not_lower_coverage():
    home = simulate_care_home()
    two_door_home = replace(
        home,
        doors=["back_door", DOOR],
        changes=[(Scenario.start, "back_door", False), *home.changes],
    )
    result = preprocess(two_door_home)
    assert result.frames[-1].door_coverage > 0.95
    assert (
        preprocess(fault_injection.force_state(two_door_home, FAULT_INTERVAL, [DOOR], True))
        .frames[-1]
        .door_coverage
        < 0.05
    )


def test_home_without_door_has_no_door_coverage():
    result = preprocess(simulate_care_home(door=False))
    assert {(m.observed, m.door_coverage, m.door_monitored) for m in result.frames} == {
        (True, 0, False)
    }


@pytest.mark.parametrize(
    ("gaps", "seconds", "hours"),
    [((30, 120), 15, 1.5), ((60, 60), 5, 1.5), ((0, 4 * MINUTE), 30, 4.5)],
    ids=["chatter", "periodic radar", "sunlight"],
)
def test_chattering_sensor_is_distrusted_until_recovery(gaps, seconds, hours):
    home = simulate_care_home()
    end = FAULT_START + DAY
    result = preprocess(
        fault_injection.add_false_pulses(home, (FAULT_START, end), KITCHEN, gaps, seconds)
    )
    index = home.layout.sensors.index(KITCHEN)
    detection_time = FAULT_START + hours * HOUR
    assert result.get_edge_times(index, ONSET, detection_time, end) == []
    assert all(
        m.unmonitored_rooms & get_room_mask(home, "kitchen")
        for m in result.get_frames(detection_time, end)
    )
    assert result.get_edge_times(index, ONSET, end + HOUR) == get_onset_times(
        home, [KITCHEN], end + HOUR
    )
    assert (result.reported_faults, result.get_faults()) == (
        {(FaultKind.CHATTERING, KITCHEN)},
        set(),
    )


def test_nightly_presence_is_trusted_but_stuck_sensor_is_not():
    home = simulate_care_home()
    radar = home.rooms["bedroom"][0]
    index = home.layout.sensors.index(radar)
    for night in range(14):
        start = Scenario.start + night * DAY + 22 * HOUR
        home = fault_injection.force_state(home, (start, start + 9 * HOUR), [radar], True)
    result = preprocess(home)
    assert (
        result.get_edge_times(index, LOST, Scenario.start + 3 * DAY),
        result.reported_faults,
    ) == ([], set())
    assert (
        len(
            preprocess(
                fault_injection.force_state(home, FAULT_INTERVAL, [radar], True)
            ).get_edge_times(index, LOST, FAULT_START)
        )
        == 1
    )


@pytest.mark.parametrize("state", [None, False], ids=["unavailable", "silent"])
@pytest.mark.parametrize(
    ("rooms", "min_coverage", "max_coverage"),
    [(("living", "kitchen"), 0, 0.4), (("bedroom", "guest"), 0.75, 1)],
)
def test_room_coverage_is_weighted_by_usage(state, rooms, min_coverage, max_coverage):
    home = simulate_care_home(floor_plan="bungalow")
    keys = [key for room in rooms for key in home.rooms[room]]
    result = preprocess(fault_injection.force_state(home, FAULT_INTERVAL, keys, state))
    frames = result.get_frames(FAULT_START + 1.5 * DAY)
    assert all(
        frame.observed and min_coverage < frame.room_coverage < max_coverage for frame in frames
    )
    assert all(frame.unmonitored_rooms & get_room_mask(home, rooms[0]) for frame in frames)


@pytest.mark.parametrize(
    ("hours", "expected_faults"), [(2, set()), (8, {(FaultKind.IGNORING, fault_injection.VACUUM)})]
)
def test_long_ignored_interval_is_reported(hours, expected_faults):
    interval = (FAULT_START + 9 * HOUR, FAULT_START + (9 + hours) * HOUR)
    result = preprocess(fault_injection.add_stuck_vacuum(simulate_care_home(), interval))
    ignored = result.get_frames(interval[0] + 2 * MINUTE, interval[1])
    assert all(frame.ignored and not frame.edges for frame in ignored)
    assert (result.reported_faults, result.get_faults()) == (expected_faults, set())


def test_polled_sensors_are_not_burst():
    home = simulate_care_home(floor_plan="studio", sensors="slow")
    polled = fault_injection.poll_sources(home, fault_injection.ALWAYS, home.layout.sources, 30)
    result = preprocess(polled)
    assert set(get_onset_times(polled, [DOOR])) <= set(result.get_openings())
    onset_count = sum(kind == ONSET for frame in result.frames for *_, kind in frame.edges)
    assert onset_count == len(get_onset_times(polled, home.layout.sensors))


def test_burst_produces_no_events():
    time = FAULT_START + 3 * HOUR + 57
    frames = preprocess(fault_injection.add_state_burst(simulate_care_home(), time)).get_frames(
        time - MINUTE, time + MINUTE
    )
    assert [(frame.edges, frame.openings) for frame in frames] == [([], [])] * 2


@cache
def simulate_faulty_home():
    home = simulate_care_home(days=8, faults=True, vacuum=True)
    day = [Scenario.start + days * DAY for days in range(9)]
    home = fault_injection.add_false_pulses(home, fault_injection.ALWAYS, DOOR, (4320, 4320), 2)
    home = fault_injection.add_false_pulses(home, (day[2], day[3]), KITCHEN, (30, 120), 15)
    home = fault_injection.invert_source(home, (day[3], day[5]), DOOR)
    return fault_injection.freeze_sources(home, (day[6], day[7]))


@pytest.mark.parametrize("max_minutes", [3, 40, 3000])
def test_output_is_independent_of_batch_size_and_restarts(max_minutes):
    home = simulate_faulty_home()
    rng = Random(max_minutes)
    start = int(Scenario.start)
    end = start + 8 * DAY
    whole = Preprocessor(home.layout)
    expected = transform(whole, home.changes, start, end)
    split = Preprocessor(home.layout)
    frames = []
    while start < end:
        stop = min(end, start + rng.randint(1, max_minutes) * MINUTE)
        frames += transform(split, home.changes, start, stop)
        start = stop
        if frames[-1].openings or rng.random() < max_minutes / 50:
            stored = round_trip_json(split.serialize())
            faults = split.get_faults(start)
            split = Preprocessor(home.layout)
            split.restore(stored)
            assert split.get_faults(start) == faults
    assert frames == expected
    assert split.serialize() == whole.serialize()


def iter_numbers(stored):
    if isinstance(stored, dict | list):
        for child in stored.values() if isinstance(stored, dict) else stored:
            yield from iter_numbers(child)
    elif isinstance(stored, float | int):
        yield stored


@pytest.mark.parametrize("days", [2.5, 4.4, 6.9, 7.6])
def test_erase_range_removes_every_timestamp(days):
    now = Scenario.start + days * DAY
    start = now - 2 * DAY
    preprocessor = preprocess(simulate_faulty_home(), round(now)).preprocessor
    assert any(start < number <= now + MINUTE for number in iter_numbers(preprocessor.serialize()))
    preprocessor.erase_range(start, now + MINUTE)
    assert not any(
        start < number <= now + MINUTE for number in iter_numbers(preprocessor.serialize())
    )


def test_erasing_last_day_causes_no_stall():
    now = FAULT_START + 12 * HOUR
    preprocessor = preprocess(simulate_care_home(), now).preprocessor
    preprocessor.erase_range(now - DAY, now)
    assert preprocessor.transform([], int(now), int(now) + MINUTE).frames["observed"].all()
