"""Preprocessing of short, constructed sequences of changes."""

from datetime import UTC
from random import Random

import pytest

from tests.engine.frames import MONDAY, round_trip_json
from tests.engine.test_sensor_faults import transform
from visitor_detection.engine.config import Layout, Room
from visitor_detection.engine.preprocessing.faults import FaultKind
from visitor_detection.engine.preprocessing.frames import LOST, OFF, ONSET, RESUMED, FrameBatch
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.units import DAY, HOUR
from visitor_detection.engine.visits.timeline import Timeline

ROOMS = ("hall", "living", "kitchen", "bedroom")
LAYOUT = Layout(
    tuple(Room(name, 2 * i + 1, (name,)) for i, name in enumerate(ROOMS)),
    ("door",),
    UTC,
    ignore_sources=("vacuum",),
)


def make_pulse(time, key, seconds=10):
    return [(time, key, True), (time + seconds, key, False)]


def preprocess(changes, seconds):
    """Return the preprocessor and its frames. Times are offsets from MONDAY, when all is off."""
    preprocessor = Preprocessor(LAYOUT)
    changes = [(0, key, False) for key in LAYOUT.sources] + sorted(changes, key=lambda c: c[0])
    changes = [(MONDAY + time, key, state) for time, key, state in changes]
    return preprocessor, transform(preprocessor, changes, MONDAY, MONDAY + seconds)


def get_edge_kinds(frames):
    return [kind for frame in frames for _, _, kind in frame.edges]


def get_openings(frames):
    return [time - MONDAY for frame in frames for time in frame.openings]


def test_only_off_to_on_is_onset():
    states = [(60, True), (70, True), (80, None), (200, True), (260, False)]
    _, frames = preprocess([(time, "hall", state) for time, state in states], 300)
    assert get_edge_kinds(frames) == [ONSET, LOST, RESUMED, OFF]


@pytest.mark.parametrize("start", [70, 117])
def test_burst_produces_no_onsets_or_openings(start):
    burst = [c for i, key in enumerate(("door", *ROOMS)) for c in make_pulse(start + 0.9 * i, key)]
    _, frames = preprocess([*burst, *make_pulse(300, "door")], 360)
    assert get_edge_kinds(frames) == []
    assert get_openings(frames) == [300]


def test_walk_through_all_rooms_is_not_burst():
    _, frames = preprocess(
        [c for i, key in enumerate(ROOMS) for c in make_pulse(70 + 5 * i, key)], 180
    )
    assert get_edge_kinds(frames).count(ONSET) == len(ROOMS)


def test_three_simultaneous_rooms_are_not_burst():
    walk = [c for i, key in enumerate(("door", *ROOMS[:3])) for c in make_pulse(70 + i / 2, key)]
    _, frames = preprocess(walk, 180)
    assert (get_edge_kinds(frames).count(ONSET), get_openings(frames)) == (3, [70])


def test_three_simultaneous_rooms_after_reconnect_are_burst():
    walk = [c for i, key in enumerate(("door", *ROOMS[:3])) for c in make_pulse(70 + i / 2, key)]
    _, frames = preprocess([(20, "bedroom", None), (30, "bedroom", False), *walk], 180)
    assert (get_edge_kinds(frames), get_openings(frames)) == ([], [])


def test_door_change_after_reconnect_is_not_opening():
    _, frames = preprocess(
        [(60, "door", None), (130, "door", False), *make_pulse(132, "door", 1)], 240
    )
    assert get_openings(frames) == []
    assert [frame.door_monitored for frame in frames] == [True, False, True, True]


def test_door_left_open_is_unmonitored_until_closed():
    _, frames = preprocess(make_pulse(60, "door", 1200), 1500)
    assert get_openings(frames) == [60, 1260]
    assert [frames[i].door_monitored for i in (2, 10, 22)] == [True, False, True]


@pytest.mark.parametrize(
    ("open_seconds", "expected"), [(90, [60]), (91, [60, 151]), (1200, [60, 1260])]
)
def test_door_events_include_closing_after_long_opening(open_seconds, expected):
    _, frames = preprocess(make_pulse(60, "door", open_seconds), 1500)
    timeline = Timeline(LAYOUT)
    timeline.add_batch(FrameBatch.from_frames(frames))
    restored = Timeline(LAYOUT)
    restored.restore(round_trip_json(timeline.serialize()))
    assert [time - MONDAY for time in restored.get_door_events(0, MONDAY + DAY)] == expected
    restored.erase_range(MONDAY, MONDAY + HOUR)
    assert restored.get_door_events(0, MONDAY + DAY) == []


def test_stuck_on_timeout_is_learned_per_sensor():
    typical = [c for time in range(60, 3000, 100) for c in make_pulse(time, "hall", 30)]
    preprocessor, frames = preprocess(
        [*typical, (2 * HOUR, "hall", True), (2 * HOUR, "bedroom", True)], 3 * HOUR
    )
    assert preprocessor.sources["hall"].hold == pytest.approx(30, rel=0.1)
    assert (frames[125].active_rooms, frames[125].unmonitored_rooms) == (0b1001, 0)
    assert (frames[-1].active_rooms, frames[-1].unmonitored_rooms) == (0b1000, 0b0001)


def test_flapping_sensor_is_unavailable():
    _, frames = preprocess([(60 + i / 10, "hall", i % 2 == 0) for i in range(1200)], 180)
    assert get_edge_kinds(frames) == []
    assert frames[-1].unmonitored_rooms == 1


def test_one_room_of_four_is_unobserved():
    _, frames = preprocess([(60 * (i + 1), key, None) for i, key in enumerate(ROOMS)], 300)
    assert [frame.observed for frame in frames] == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("changes", "is_observed"),
    [
        ([], False),
        (make_pulse(90, "door"), True),
        (make_pulse(90, "door") + make_pulse(HOUR, "bedroom"), True),
        (make_pulse(90, "door") + make_pulse(125, "living"), False),
        (make_pulse(90, "door") + make_pulse(HOUR, "door") + make_pulse(HOUR + 2, "hall"), False),
    ],
    ids=["no door", "left", "left, then false trigger", "moved inside", "came back"],
)
def test_first_long_inactivity_is_missing_data_without_departure(changes, is_observed):
    _, frames = preprocess(make_pulse(60, "hall") + changes, 18 * HOUR)
    assert frames[-1].observed is is_observed


def test_sensor_resumes_after_ignored_interval():
    _, frames = preprocess([(20, "bedroom", True), *make_pulse(70, "vacuum", 200)], 480)
    assert get_edge_kinds(frames) == [ONSET, LOST, RESUMED]
    assert [frame.active_rooms for frame in frames[3::4]] == [0, 0b1000]


def test_hold_is_estimated_from_three_durations():
    preprocessor, _ = preprocess(
        make_pulse(60, "hall", 200) + make_pulse(400, "hall", 90) + make_pulse(600, "hall", 130),
        900,
    )
    assert preprocessor.sources["hall"].hold == pytest.approx(90)


def test_ignore_source_mutes_motion_but_not_doors():
    changes = [*make_pulse(30, "vacuum", 200), *make_pulse(130, "hall"), *make_pulse(150, "door")]
    _, frames = preprocess([*changes, *make_pulse(400, "hall")], 480)
    assert get_edge_kinds(frames) == [ONSET, OFF]
    assert get_openings(frames) == [150]
    assert frames[2].ignored


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hours", "other_sources", "all_monitored"),
    [(4, [], True), (8, [], False), (4, ["door"], False)],
    ids=["an evening", "too long", "door opened"],
)
def test_sedentary_resident_extends_silence_threshold(hours, other_sources, all_monitored):
    evening = 16 * DAY
    randrange = Random(1).randrange
    routine = [
        c
        for time in range(60, evening, 1800)
        for i, key in enumerate(ROOMS)
        for c in make_pulse(time + 60 * i + randrange(900), key)
    ]
    end = evening + hours * HOUR
    motion_times = [start + randrange(40) for start in range(evening, end, 60) if randrange(2)]
    sitting = [c for time in motion_times for c in make_pulse(time, "kitchen")]
    others = [c for key in other_sources for c in make_pulse(evening + HOUR + 50, key)]
    _, frames = preprocess([*routine, *sitting, *others], end + 120)
    assert (not any(frame.unmonitored_rooms for frame in frames[1:])) is all_monitored


def test_silent_sensor_stays_faulty_after_reconnect():
    activity = [c for time in range(60, 4 * DAY, 600) for c in make_pulse(time, "living")]
    reconnect = [(3 * DAY, "hall", None), (3 * DAY + 60, "hall", False)]
    others = [
        c
        for time in range(300, 4 * DAY, 9000)
        for key in ("kitchen", "bedroom")
        for c in make_pulse(time + 60 * len(key) * (key == "kitchen"), key)
    ]
    preprocessor, frames = preprocess(
        [*activity, *others, *make_pulse(90, "hall"), *reconnect], 4 * DAY
    )
    restored = Preprocessor(LAYOUT)
    restored.restore(round_trip_json(preprocessor.serialize()))
    faults = [(fault.kind, fault.source) for fault in restored.get_faults(MONDAY + 4 * DAY)]
    assert faults == [(FaultKind.SILENT, "hall"), (FaultKind.SILENT, "door")]
    assert frames[-1].unmonitored_rooms == 1
