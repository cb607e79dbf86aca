"""Tests for the home simulator."""

from itertools import pairwise
import json

import pytest

from tools.simulator import (
    FLOOR_PLANS,
    RESIDENT_PROFILES,
    SENSOR_KINDS,
    Scenario,
    fault_injection,
    simulate,
)
from visitor_detection.engine.units import DAY, HOUR

DOOR = "binary_sensor.front_door"


@pytest.mark.slow
@pytest.mark.parametrize(("plan", "sensors"), list(zip(FLOOR_PLANS, SENSOR_KINDS, strict=True)))
def test_visits_start_and_end_at_door_and_never_overlap(plan, sensors):
    recording = simulate(
        Scenario(floor_plan=plan, sensors=sensors, days=5, other_visits=2, pet=True)
    )
    opened = [time for time, key, state in recording.changes if state and key in recording.doors]
    at_door = [
        min(abs(time - edge) for time in opened) < 1
        for visit in recording.visits
        for edge in visit[:2]
    ]
    # A door that is already open reports no new opening.
    assert sum(at_door) > 0.85 * len(at_door)
    assert all(first.end < second.start for first, second in pairwise(recording.visits))


def test_simulate_is_deterministic_per_seed():
    first, again, other = (simulate(Scenario(seed, days=2, faults=True)) for seed in (1, 1, 2))
    assert first == again
    assert first.changes != other.changes


def get_onsets(recording, key_fragment):
    return [time for time, key, state in recording.changes if state and key_fragment in key]


@pytest.mark.parametrize("resident", RESIDENT_PROFILES)
def test_care_plan_has_missed_and_short_visits(resident):
    recording = simulate(Scenario(resident=resident, planned_visits=4, other_visits=0))
    duration_ratios = [
        (visit.end - visit.start) / (end - start)
        for start, end in recording.plans
        for visit in recording.visits
        if abs(visit.start - start) < HOUR
    ]
    assert len(recording.plans) == 56
    assert 35 < len(duration_ratios) == len(recording.visits) < 56
    assert min(duration_ratios) < 0.6
    assert max(duration_ratios) > 1


def test_resident_profiles_differ_in_activity():
    recordings = {
        resident: simulate(Scenario(resident=resident, carer_visits=0, other_visits=0))
        for resident in RESIDENT_PROFILES
    }
    order = sorted(recordings, key=lambda resident: len(get_onsets(recordings[resident], "hall")))
    assert order == ["bedbound", "frail", "active", "wanderer"]
    assert get_onsets(recordings["bedbound"], DOOR) == []


def test_side_door_and_unmonitored_rooms_report_nothing():
    rooms = ("living", "kitchen")
    recording = simulate(
        Scenario(
            resident="bedbound",
            planned_visits=2,
            other_visits=0,
            side_door_probability=1,
            monitored_rooms=rooms,
        )
    )
    assert len(recording.visits) > 20
    assert (tuple(recording.rooms), get_onsets(recording, DOOR)) == (rooms, [])


def test_relative_stays_for_one_week():
    [stay] = [
        visit
        for visit in simulate(Scenario(relative_arrival_day=3)).visits
        if visit.kind == "relative"
    ]
    assert (stay.end - stay.start) / DAY == pytest.approx(7, abs=0.5)


def test_options_add_long_door_openings_and_night_outings():
    recording = simulate(
        Scenario(days=5, long_openings_per_day=1, night_outing_probability=1, door_routines=True)
    )
    door = [change for change in recording.changes if change[1] == DOOR]
    assert max(b[0] - a[0] for a, b in pairwise(door) if a[2]) > 2 * HOUR
    assert sum((start - Scenario.start) % DAY < 4 * HOUR for start, _ in recording.absences) >= 3


def test_bursty_option_reduces_pir_onsets():
    even, bursty = (simulate(Scenario(days=5, bursty=bursty)) for bursty in (False, True))
    assert len(get_onsets(bursty, "living")) < 0.6 * len(get_onsets(even, "living"))


def test_injected_fault_affects_only_its_interval():
    recording = simulate(Scenario(days=3))
    start = Scenario.start + DAY
    end = start + DAY
    interval = (start, end)
    frozen = fault_injection.freeze_sources(recording, interval)
    assert [change for change in frozen.changes if start < change[0] < end] == []
    assert [change for change in frozen.changes if change[0] > end] == [
        change for change in recording.changes if change[0] > end
    ]
    assert frozen.visits == recording.visits
    assert set(
        fault_injection.invert_source(
            fault_injection.invert_source(recording, interval, DOOR), interval, DOOR
        ).changes
    ) == set(recording.changes)
    with_heartbeat = fault_injection.add_false_pulses(recording, interval, DOOR, (HOUR, HOUR), 2)
    assert len(get_onsets(with_heartbeat, DOOR)) - len(
        get_onsets(recording, DOOR)
    ) == pytest.approx(23, abs=1)


def test_write_includes_plans_and_ignored_sources(tmp_path):
    recording = fault_injection.add_stuck_vacuum(
        simulate(Scenario(days=2, planned_visits=3)), fault_injection.ALWAYS
    )
    recording.write(tmp_path, "care", learning_days=1)
    assert json.loads((tmp_path / "home.json").read_text())["ignore"] == [fault_injection.VACUUM]
    assert json.loads((tmp_path / "about.json").read_text())["group"] == "care"
    assert len((tmp_path / "plans.csv").read_text().splitlines()) == 7
