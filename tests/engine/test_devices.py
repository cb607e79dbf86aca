"""Locks, doorbells, counters, phones and tags, with the automatic detector."""

from dataclasses import replace
from functools import cache
import json
from operator import itemgetter

import pytest

from tests.engine.frames import round_trip_json
from tests.engine.hsmm_harness import (
    DOOR,
    LIVING,
    NOON,
    START,
    make_door_crossing,
    make_motion,
    make_two_people,
    train_until_noon,
)
from tests.engine.scoring import compute_false_hours, count_matches
from tools.simulator import Scenario, simulate
from tools.simulator.devices import COUNTER, LOCK, add_counter, add_lock
from tools.simulator.scenario import SimulationRandom
from visitor_detection.engine.config import KnownVisitorSource
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.preprocessing.state_parsers import build_pulse
from visitor_detection.engine.reasons import ReasonCode
from visitor_detection.engine.units import DAY, HOUR, MINUTE

pytestmark = pytest.mark.slow

DOORBELL = "binary_sensor.doorbell"
PHONE = KnownVisitorSource("phone", "the nurse")
TAG = KnownVisitorSource("tag", "the cleaner")


def make_sedentary_motion(*openings):
    changes = make_motion(LIVING, NOON, 400, period=410)
    onsets = [
        onset for onset in changes[::2] if all(abs(onset[0] - time) > 90 for time in openings)
    ]
    motion = [
        change for time, key, _ in onsets for change in ((time, key, True), (time + 30, key, False))
    ]
    return motion + [change for time in openings for change in make_door_crossing(time)]


ARRIVAL = NOON + 30 * MINUTE
DEPARTURE = NOON + 70 * MINUTE
QUIET_VISIT = make_sedentary_motion(ARRIVAL, DEPARTURE)
"""A visit whose motion is that of one person, because both sit in one room."""


def run_with_devices(changes, until=NOON + 4 * HOUR):
    """Return a trained engine with every kind of device, after processing `changes`."""
    plain, model = train_until_noon()
    devices = {"counters": (COUNTER,), "doorbells": (DOORBELL,), "known_visitors": (PHONE, TAG)}
    engine = Engine(replace(plain, **devices), DetectionSettings(), NOON)
    engine.load_model(json.loads(model))
    idle = [(NOON, key, False) for key in (COUNTER, DOORBELL, PHONE.key, TAG.key)]
    engine.process_changes(idle + changes, until)
    return engine


def make_on_interval(key, start, end, reading=True):
    return [(start, key, reading), (end, key, False)]


def get_reason_codes(visit):
    return {reason.code for reason in visit.reasons}


@cache
def simulate_lock_home(contact=False):
    home = simulate(Scenario(seed=20_001, days=7, carer_visits=1))
    return home, add_lock(home, relock_delay=240, keep_contact=contact)


def replay_home(home, days=7):
    engine = Engine(home.layout, DetectionSettings(), START)
    engine.process_changes(home.changes, START + days * DAY)
    return engine.queries


def test_sedentary_visit_is_missed_without_devices():
    assert run_with_devices(QUIET_VISIT).queries.get_visits(NOON) == []


@pytest.mark.parametrize(
    ("device_changes", "code", "name"),
    [
        (
            make_on_interval(PHONE.key, ARRIVAL - 150, DEPARTURE + 200),
            ReasonCode.KNOWN_VISITOR,
            PHONE.name,
        ),
        (build_pulse(ARRIVAL + 70, TAG.key), ReasonCode.KNOWN_VISITOR, TAG.name),
        (
            build_pulse(ARRIVAL - 20, TAG.key) + build_pulse(DEPARTURE - 30, TAG.key),
            ReasonCode.KNOWN_VISITOR,
            TAG.name,
        ),
        (make_on_interval(COUNTER, ARRIVAL + 60, DEPARTURE - 60, 2), ReasonCode.PEOPLE_COUNTED, ""),
    ],
)
def test_device_confirms_sedentary_visit_from_door_to_door(device_changes, code, name):
    (visit,) = run_with_devices(QUIET_VISIT + device_changes).queries.get_visits(NOON)
    assert (visit.start, visit.end, visit.recognized_name, visit.name) == (
        ARRIVAL,
        DEPARTURE,
        name,
        "",
    )
    assert code in get_reason_codes(visit)


@pytest.mark.parametrize(
    "device_changes",
    [
        build_pulse(ARRIVAL - 20, DOORBELL),
        make_on_interval(COUNTER, ARRIVAL + 600, ARRIVAL + 640, 2),
        make_on_interval(PHONE.key, ARRIVAL - 60, ARRIVAL + 60),
        [(ARRIVAL - 99, PHONE.key, None), (ARRIVAL, PHONE.key, True)],
        [(NOON + 1, COUNTER, None)],
    ],
    ids=["a ring", "a false count", "a delivery", "back from unavailable", "a dead counter"],
)
def test_weak_device_evidence_is_no_visit(device_changes):
    assert run_with_devices(QUIET_VISIT + device_changes).queries.get_visits(NOON) == []


@pytest.mark.parametrize(("key", "reading"), [(COUNTER, 2), (PHONE.key, True)])
def test_faulty_device_is_distrusted(key, reading):
    false_triggers = [
        c
        for n in range(25)
        for c in make_on_interval(key, NOON + n * 900, NOON + n * 900 + 500, reading)
    ]
    changes = make_sedentary_motion(NOON + 4 * HOUR, NOON + 4.6 * HOUR) + false_triggers
    assert run_with_devices(changes, NOON + 6 * HOUR).queries.get_visits(NOON) == []


def test_rings_without_visit_are_listed_separately():
    unanswered = NOON + 2 * HOUR
    doorstep = NOON + 2.5 * HOUR
    rings = [ARRIVAL - 20, unanswered, unanswered + 40, doorstep]
    changes = make_sedentary_motion(ARRIVAL, DEPARTURE, doorstep + 30) + make_two_people(
        ARRIVAL, 40
    )
    engine = run_with_devices(
        changes + [change for time in rings for change in build_pulse(time, DOORBELL)]
    )
    (visit,) = engine.queries.get_visits(NOON)
    assert ReasonCode.RANG in get_reason_codes(visit)
    assert engine.queries.get_rings_without_visit(NOON, NOON + DAY) == [
        (unanswered, False),
        (doorstep, True),
    ]
    engine.erase_range(unanswered - 60, unanswered + 300, engine.next_frame_time)
    assert engine.queries.get_rings_without_visit(NOON, NOON + DAY) == [(doorstep, True)]


def test_device_state_survives_restart_and_is_erasable():
    device_changes = make_on_interval(PHONE.key, ARRIVAL - 150, DEPARTURE + 200) + make_on_interval(
        COUNTER, ARRIVAL + 60, DEPARTURE - 60, 2
    )
    before = run_with_devices(QUIET_VISIT + device_changes, ARRIVAL + 200)
    after = Engine(
        before.layout,
        DetectionSettings(),
        before.next_frame_time,
        round_trip_json(before.serialize_log()),
    )
    after.load_model(round_trip_json(before.serialize_model()))
    for engine in (before, after):
        engine.process_changes((), NOON + 4 * HOUR)
    assert after.queries.get_visits(NOON) == before.queries.get_visits(NOON) != []
    after.erase_range(NOON, NOON + 2 * HOUR, after.next_frame_time)
    assert after.serialize_model()["detector"]["devices"]["records"] == {}


def test_lock_is_entrance_and_names_only_visitors():
    home, locked = simulate_lock_home()
    visits = replay_home(locked).get_visits(START + 3 * DAY)
    named = [
        (v, expected)
        for v in visits
        for expected in home.visits
        if abs(v.start - expected.start) < 5
    ]
    assert len(named) >= 3
    assert all(
        visit.recognized_name == expected.kind
        for visit, expected in named
        if expected.kind != "drop-off"
    )
    assert sum(abs(visit.end_or_inf - expected.end) < 5 for visit, expected in named) >= 3
    assert "resident" not in {visit.recognized_name for visit in visits}


def test_delayed_lock_name_names_same_visits():
    _, locked = simulate_lock_home()
    late = [(time + 119, LOCK, name) for time, _, name in locked.changes if isinstance(name, str)]
    plain = [(time, key, state and True) for time, key, state in locked.changes]
    slow = replace(locked, changes=sorted(plain + late, key=itemgetter(0)))
    names = [
        [visit.recognized_name for visit in replay_home(home).get_visits()]
        for home in (locked, slow)
    ]
    assert names[1] == names[0]
    assert any(names[0])


def test_lock_is_only_fallback_for_contact():
    home, both = simulate_lock_home(contact=True)
    assert replay_home(both).get_door_openings(START, NOON) == replay_home(home).get_door_openings(
        START, NOON
    )
    failure_time = START + 5 * DAY
    changes = [change for change in both.changes if change[1] != DOOR or change[0] < failure_time]
    broken = replace(
        both, changes=sorted([*changes, (failure_time, DOOR, None)], key=itemgetter(0))
    )
    unlockings = [
        time for time, key, state in changes if key == LOCK and state and time > failure_time
    ]
    assert (
        set(unlockings[:-1])
        <= set(replay_home(broken).get_door_openings(failure_time, START + 7 * DAY))
        != set()
    )


def score_home(home):
    visits = replay_home(home, 14).get_visits()
    return compute_false_hours(visits, home.visits), count_matches(visits, home.visits)


@cache
def simulate_slow_home(seed):
    home = simulate(Scenario(seed=seed, days=14, sensors="slow", carer_visits=1))
    return home, *score_home(home)


def test_working_counter_finds_more_visits():
    home, _, matches = simulate_slow_home(20_003)
    assert score_home(add_counter(home, SimulationRandom(1)))[1] > matches


@pytest.mark.parametrize("seed", [20_003, 20_005])
def test_counter_with_only_false_counts_does_no_harm(seed):
    home, false_hours, matches = simulate_slow_home(seed)
    faulty_home = replace(
        add_counter(replace(home, visits=[]), SimulationRandom(1), 30), visits=home.visits
    )
    faulty_false_hours, faulty_matches = score_home(faulty_home)
    assert faulty_false_hours <= false_hours + 0.5
    assert faulty_matches >= matches - 1
