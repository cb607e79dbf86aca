"""Each kind of visit that the fitted model represents, in simulated homes."""

from dataclasses import replace
from random import Random

import pytest

from tests.engine.hsmm_harness import (
    DOOR,
    HALL,
    KITCHEN,
    LIVING,
    NOON,
    SEEDS,
    START,
    create_trained_engine,
    get_detector_state,
    get_visits_since_noon,
    make_door_crossing,
    make_motion,
    make_one_person,
    make_two_people,
)
from tests.engine.scoring import count_matches
from tools.simulator import Scenario, simulate
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR, MINUTE

ARRIVAL = NOON + HOUR


def detect_visits(changes):
    """Return the start and end of each visit, for `changes` between two hours of one person."""
    last_time = max(time for time, _, _ in changes)
    engine = create_trained_engine(
        make_one_person(NOON, 48)
        + changes
        + make_motion(LIVING, last_time + MINUTE, 60, period=410)
    )
    engine.process_changes((), last_time + HOUR)
    return [(visit.start, visit.end) for visit in get_visits_since_noon(engine)]


@pytest.mark.parametrize("minutes", [4, 6, 9])
@pytest.mark.parametrize("offset", [0, 70])
def test_short_call_is_logged(minutes, offset):
    start = ARRIVAL + offset
    end = start + minutes * MINUTE
    changes = make_door_crossing(start) + make_two_people(start, minutes) + make_door_crossing(end)
    assert detect_visits(changes) == [(start, end)]


def test_two_openings_three_minutes_apart_are_not_visit():
    changes = make_door_crossing(ARRIVAL) + make_two_people(ARRIVAL, 3)
    assert detect_visits(changes + make_door_crossing(ARRIVAL + 3 * MINUTE)) == []


def test_call_with_door_open_throughout_lasts_from_opening_to_closing():
    end = ARRIVAL + 7 * MINUTE
    changes = [(ARRIVAL, DOOR, True), (end, DOOR, False), *make_two_people(ARRIVAL, 7)]
    changes += make_motion(HALL, ARRIVAL + 2, 0.5) + make_motion(HALL, end - 10, 0.5)
    assert detect_visits(changes) == [(ARRIVAL, end)]


@pytest.mark.parametrize(("period", "is_visit"), [(35, True), (170, False)])
def test_one_room_is_visit_only_if_it_is_unusually_active(period, is_visit):
    end = ARRIVAL + 50 * MINUTE
    changes = make_door_crossing(ARRIVAL) + make_door_crossing(end)
    changes += make_motion(LIVING, ARRIVAL + 20, 49, period)
    assert detect_visits(changes) == [(ARRIVAL, end)] * is_visit


@pytest.mark.parametrize(
    "goes_out",
    [
        pytest.param(
            True, marks=pytest.mark.xfail(strict=True, reason="Scores 0.29; 0.25 is logged")
        ),
        False,
    ],
)
def test_activity_between_two_absences_is_not_visit(goes_out):
    end = ARRIVAL + 12 * MINUTE
    changes = make_door_crossing(ARRIVAL) + make_door_crossing(end)
    changes += make_motion(LIVING, ARRIVAL + 20, 6, 35) + make_motion(KITCHEN, end - 360, 6, 35)
    if goes_out:
        changes += make_door_crossing(NOON + 5) + make_door_crossing(end + HOUR)
    else:
        changes += make_one_person(NOON, 48) + make_one_person(end, 60)
    engine = create_trained_engine(changes + make_one_person(end + HOUR, 30))
    engine.process_changes((), end + 90 * MINUTE)
    assert len(get_visits_since_noon(engine)) == (0 if goes_out else 1)


def test_stay_is_logged_once_and_leaves_detector_state_with_window():
    end = ARRIVAL + 6 * HOUR
    changes = make_door_crossing(ARRIVAL) + make_door_crossing(end)
    for index in range(12):
        changes += make_two_people(ARRIVAL + index * HOUR / 2, 22)
    changes += make_motion(LIVING, end + MINUTE, 24 * 60, period=610)
    engine = create_trained_engine(make_one_person(NOON, 48) + changes)
    engine.process_changes((), end + DAY)
    assert [(visit.start, visit.end) for visit in get_visits_since_noon(engine)] == [(ARRIVAL, end)]
    assert str(ARRIVAL) not in str(get_detector_state(engine)["segmenter"])


def add_crosstalk(home, since):
    """From `since` on, each room's sensor also sees a third of the motion in the next room."""
    rng = Random(0)
    sensors = [keys[0] for keys in home.rooms.values()]
    neighbours = dict(zip(sensors[1:], sensors, strict=False))
    echoes = []
    for time, key, state in home.changes:
        if state and time > since and key in neighbours and rng.random() < 1 / 3:
            onset = time + rng.uniform(0, 20)
            echoes += [(onset, neighbours[key], True), (onset + 10, neighbours[key], False)]
    return replace(home, changes=sorted(home.changes + echoes, key=lambda change: change[0]))


@pytest.mark.slow
def test_sensor_drift_adds_at_most_one_door_to_door_visit_per_week():
    home = simulate(
        Scenario(seed=SEEDS[1], days=24, sensors="fast", carer_visits=0, other_visits=0)
    )
    drifted = add_crosstalk(home, START + 10 * DAY)
    visits = replay(home.layout, drifted.changes).visits
    assert sum(visit.door_confirmed and visit.start > START + 10 * DAY for visit in visits) <= 2


@pytest.mark.slow
def test_visits_are_detected_after_guest_stayed_for_first_week():
    home = simulate(Scenario(seed=SEEDS[0], days=21, relative_arrival_day=0, carer_visits=1))
    later = [visit for visit in home.visits if visit.start > START + 9 * DAY]
    assert count_matches(replay(home.layout, home.changes).visits, later) >= 0.8 * len(later)


@pytest.mark.slow
def test_visit_rate_is_estimated_without_labels():
    def estimate_rate_offset(carer_visits):
        scenario = Scenario(seed=SEEDS[0], days=8, carer_visits=carer_visits, other_visits=0)
        home = simulate(scenario)
        engine = Engine(home.layout, DetectionSettings(), START)
        engine.process_changes(home.changes, START + 8 * DAY)
        return get_detector_state(engine)["adaptation"]["rate_offset"]

    assert estimate_rate_offset(0) + 0.5 < estimate_rate_offset(2)
