"""The automatic detector in a simulated care home with faulty sensors."""

from functools import cache
import math
from typing import NamedTuple

import pytest

from tests.engine.scoring import compute_false_hours, count_matches
from tools.simulator import Scenario, fault_injection, simulate
from visitor_detection.command.replay import Replay, replay
from visitor_detection.engine.intervals import clip_intervals, sum_durations
from visitor_detection.engine.units import DAY, HOUR, MINUTE

pytestmark = pytest.mark.slow

DOOR = "binary_sensor.front_door"
FAULT_START = Scenario.start + 9 * DAY
FAULT = (FAULT_START, math.inf)
SCORING_START = FAULT_START + 2 * DAY
END = Scenario.start + 17 * DAY


class Evaluation(NamedTuple):
    result: Replay
    f1: float
    false_hours: float
    """Since `FAULT_START`."""


@cache
def simulate_care_home(**overrides):
    defaults = {"seed": 41, "days": 17, "planned_visits": 3, "other_visits": 0.3}
    return simulate(Scenario(resident="frail", **defaults | overrides))


def evaluate_home(home, start=SCORING_START):
    """Replay `home`, and compute the F1 of the visits after `start`."""
    result = replay(home.layout, home.changes, until=END)
    detected, actual = (
        [visit for visit in visits if start < visit.start < END]
        for visits in (result.visits, home.visits)
    )
    f1 = 2 * count_matches(detected, actual) / (len(detected) + len(actual))
    since_fault = [visit for visit in result.visits if visit.start > FAULT_START]
    return Evaluation(result, f1, compute_false_hours(since_fault, home.visits))


def disable_living_room_and_kitchen(home, interval):
    return fault_injection.force_state(
        home, interval, home.rooms["living"] + home.rooms["kitchen"], None
    )


@pytest.mark.parametrize(
    ("inject_fault", "min_f1"),
    [
        (lambda home: home, 0.9),
        (
            lambda home: fault_injection.add_false_pulses(home, FAULT, DOOR, (72 * MINUTE,) * 2, 2),
            0.85,
        ),
        (
            lambda home: fault_injection.add_false_pulses(
                home, FAULT, DOOR, (10 * MINUTE, 3 * HOUR), 2
            ),
            0.75,
        ),
        (lambda home: fault_injection.invert_source(home, FAULT, DOOR), 0.85),
        (
            lambda home: fault_injection.add_false_pulses(
                home, FAULT, home.rooms["kitchen"][0], (30, 120), 15
            ),
            0.75,
        ),
        (lambda home: fault_injection.force_state(home, FAULT, [DOOR], False), 0.55),
        (lambda home: fault_injection.force_state(home, FAULT, [DOOR], True), 0.55),
        (lambda home: fault_injection.poll_sources(home, FAULT, [DOOR]), 0.55),
    ],
    ids=[
        "no fault",
        "heartbeat",
        "false openings",
        "inverted",
        "chatter",
        "stuck closed",
        "stuck open",
        "polled",
    ],
)
def test_visits_are_detected_during_fault(inject_fault, min_f1):
    evaluation = evaluate_home(inject_fault(simulate_care_home()))
    assert evaluation.f1 >= min_f1
    assert evaluation.false_hours < 3


@pytest.mark.parametrize(
    "inject_fault",
    [
        fault_injection.freeze_sources,
        fault_injection.add_stuck_vacuum,
        disable_living_room_and_kitchen,
    ],
)
def test_unmonitored_days_are_gaps_and_detection_resumes(inject_fault):
    home = simulate_care_home()
    arrival = next(visit.start for visit in home.visits if visit.start > FAULT_START)
    start = arrival + 3 * MINUTE
    end = arrival + 3 * DAY
    result, f1, false_hours = evaluate_home(inject_fault(home, (start, end)), start=end + HOUR)
    assert sum_durations(clip_intervals(result.gaps, start, end)) > 0.97 * 3 * DAY
    assert f1 >= 0.85
    assert false_hours < 3
    if inject_fault is not disable_living_room_and_kitchen:
        assert not [visit for visit in result.visits if start < visit.start < end]
        segments = [
            segment for segment in result.probabilities if start + HOUR < segment.start < end
        ]
        assert all(segment.coverage == 0 for segment in segments)


def test_visits_are_detected_when_door_stays_open_for_hours():
    evaluation = evaluate_home(simulate_care_home(long_openings_per_day=0.7))
    assert evaluation.f1 >= 0.8
    assert evaluation.false_hours < 3


def test_week_long_stay_is_mostly_logged_and_later_visits_are_detected():
    home = simulate_care_home(relative_arrival_day=6)
    stay = max(home.visits, key=lambda visit: visit.end - visit.start)
    evaluation = evaluate_home(home, start=stay.end)
    logged = [(visit.start, min(visit.end_or_inf, END)) for visit in evaluation.result.visits]
    assert sum_durations(clip_intervals(logged, stay.start, stay.end)) > 0.6 * (
        stay.end - stay.start
    )
    assert evaluation.f1 >= 0.8
