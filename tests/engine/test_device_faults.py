"""Devices that misreport, and a long absence, in a simulated home."""

from dataclasses import replace
from functools import cache
import math

import pytest

from tests.engine.frames import round_trip_json
from tests.engine.test_hsmm_faults import FAULT, FAULT_START, evaluate_home, simulate_care_home
from tests.engine.test_sensor_faults import KITCHEN, preprocess, transform
from tools.simulator import Scenario, devices, fault_injection, simulate
from tools.simulator.devices import COUNTER, LOCK, RESIDENT
from tools.simulator.scenario import SimulationRandom
from visitor_detection.engine.intervals import clip_intervals, sum_durations
from visitor_detection.engine.preprocessing.faults import FaultKind
from visitor_detection.engine.preprocessing.frames import ONSET, UNLATCHED
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.preprocessing.state_parsers import build_pulse
from visitor_detection.engine.units import DAY, HOUR, MINUTE

pytestmark = pytest.mark.slow


@cache
def simulate_lock_home():
    return devices.add_lock(simulate_care_home(), relock_delay=30)


def simulate_phone_home():
    return devices.add_resident_phone(simulate_care_home(), SimulationRandom(1))


def simulate_counter_home(offset):
    home = devices.add_counter(simulate_care_home(), SimulationRandom(1))
    changes = [
        (time, key, reading + offset if key == COUNTER else reading)
        for time, key, reading in home.changes
    ]
    return replace(home, changes=changes)


@cache
def evaluate_control(simulate_home):
    return evaluate_home(simulate_home())


def get_named_faults(evaluation):
    return {(fault.kind, fault.source) for fault in evaluation.result.faults}


@pytest.mark.parametrize(
    ("inject_fault", "expected_faults"),
    [
        (devices.leave_lock_unlocked, set()),
        (
            lambda home: devices.add_false_jams(home, SimulationRandom(1), 0.3),
            {(FaultKind.JAMMED, LOCK)},
        ),
    ],
    ids=["unlatches", "false jams"],
)
def test_misreporting_lock_finds_visits_of_working_one(inject_fault, expected_faults):
    control = evaluate_control(simulate_lock_home)
    evaluation = evaluate_home(inject_fault(simulate_lock_home()))
    assert evaluation.f1 >= control.f1 - 0.1
    assert evaluation.false_hours <= control.false_hours + 1.5
    assert get_named_faults(evaluation) == expected_faults
    assert get_named_faults(control) == set()


def test_repeating_lock_is_named_and_logs_few_false_hours():
    evaluation = evaluate_home(devices.repeat_unlockings(simulate_lock_home(), SimulationRandom(1)))
    assert get_named_faults(evaluation) == {(FaultKind.FALSE_OPENINGS, LOCK)}
    assert evaluation.false_hours <= evaluate_control(simulate_lock_home).false_hours + 1.5


def test_each_unlatching_is_opening():
    home = devices.leave_lock_unlocked(simulate_lock_home())
    result = preprocess(home)
    end = result.frames[-1].start
    expected = [time for time, _, reading in home.changes if reading == UNLATCHED and time < end]
    assert result.get_openings() == expected
    assert all(frame.door_monitored for frame in result.get_frames(expected[0] + MINUTE))


def test_unlatching_just_after_unlocking_is_one_opening():
    home = simulate_lock_home()
    unlatchings = [
        (time + 2, LOCK, UNLATCHED) for time, key, state in home.changes if key == LOCK and state
    ]
    changes = sorted(home.changes + unlatchings, key=lambda change: change[0])
    openings = preprocess(replace(home, changes=changes)).get_openings()
    assert openings == preprocess(home).get_openings()


def test_repeated_unlockings_are_dropped_and_true_ones_kept():
    home = simulate_lock_home()
    faulty_home = devices.repeat_unlockings(home, SimulationRandom(1))
    expected = preprocess(home).get_openings(FAULT_START)
    actual = preprocess(faulty_home).get_openings(FAULT_START)
    kept = [time for time in expected if any(0 <= other - time <= 40 for other in actual)]
    assert len(kept) >= 0.95 * len(expected)
    assert len(actual) < 1.3 * len(expected)


def test_phone_stuck_away_is_distrusted_and_named():
    stuck_home = fault_injection.force_state(simulate_phone_home(), FAULT, [RESIDENT], True)
    evaluation = evaluate_home(stuck_home)
    [fault] = evaluation.result.faults
    assert (fault.kind, fault.source) == (FaultKind.STUCK_AWAY, RESIDENT)
    assert fault.since < FAULT_START + DAY
    assert evaluation.f1 >= evaluate_control(simulate_care_home).f1 - 0.05


def test_phone_is_trusted_again_once_it_reports_home():
    interval = (FAULT_START, FAULT_START + 2 * DAY)
    result = preprocess(
        fault_injection.force_state(simulate_phone_home(), interval, [RESIDENT], True)
    )
    assert not any(frame.away for frame in result.get_frames(FAULT_START + DAY, interval[1]))
    assert any(frame.away for frame in result.get_frames(interval[1] + HOUR))
    assert result.reported_faults == {(FaultKind.STUCK_AWAY, RESIDENT)}
    assert result.get_faults() == set()


@pytest.mark.parametrize("options", [{"pet": True}, {"partner": "works", "phones": True}], ids=str)
def test_working_phones_are_trusted(options):
    home = simulate(Scenario(days=15, **options))
    if not home.layout.persons:
        home = devices.add_resident_phone(home, SimulationRandom(1))
    assert preprocess(home).reported_faults == set()


def test_stuck_phone_of_one_partner_stops_counting():
    home = simulate(Scenario(days=15, partner="retired", phones=True))
    stuck_home = fault_injection.force_state(home, FAULT, [RESIDENT], True)
    without_phone = replace(home.layout, persons=("person.partner",))
    actual, expected = (
        [frame.several_residents for frame in result.get_frames(FAULT_START + 3.1 * DAY)]
        for result in (preprocess(stuck_home), preprocess(home, layout=without_phone))
    )
    assert actual == expected
    assert any(expected)


@pytest.mark.parametrize(
    ("offset", "expected_faults"), [(0, set()), (1, {(FaultKind.OVERCOUNTING, COUNTER)})]
)
def test_counter_is_named_only_if_it_reads_too_high(offset, expected_faults):
    evaluation = evaluate_home(simulate_counter_home(offset))
    control = evaluate_control(simulate_care_home)
    assert get_named_faults(evaluation) == expected_faults
    assert evaluation.f1 >= control.f1 - 0.05
    assert evaluation.false_hours <= control.false_hours + 1


def add_sunlight(home, days):
    """Trigger the kitchen's sensor at random from 10:00 to 14:00 on each of `days`."""
    for day in days:
        start = Scenario.start + day * DAY + 10 * HOUR
        interval = (start, start + 4 * HOUR)
        home = fault_injection.add_false_pulses(home, interval, KITCHEN, (20, 240), 60)
    return home


@cache
def simulate_active_home():
    return simulate(Scenario(seed=41, days=17))


def test_daily_sunlight_is_named_and_logs_few_false_hours():
    evaluation = evaluate_home(add_sunlight(simulate_active_home(), range(9, 17)))
    assert get_named_faults(evaluation) == {(FaultKind.CHATTERING, KITCHEN)}
    # The first day has 4 hours of sunlight, most of which pass before it is recognised.
    assert evaluation.false_hours <= evaluate_control(simulate_active_home).false_hours + 4


def test_sunlight_is_expected_for_one_week_after_its_last_day():
    home = simulate_active_home()
    index = home.layout.sensors.index(KITCHEN)
    late_start = Scenario.start + 18 * DAY + 11 * HOUR
    late_onsets = [late_start + 2 * MINUTE * count for count in range(8)]
    late_changes = [change for time in late_onsets for change in build_pulse(time, KITCHEN)]
    sunlit_home = add_sunlight(home, [9, 10])
    sunlit_home = replace(sunlit_home, changes=sunlit_home.changes + late_changes)
    result = preprocess(sunlit_home, late_start + HOUR)
    second_start = Scenario.start + 10 * DAY + 10 * HOUR
    assert len(result.get_edge_times(index, ONSET, second_start, second_start + 4 * HOUR)) <= 2
    assert result.get_edge_times(index, ONSET, late_start) == late_onsets


@pytest.mark.xfail(strict=True, reason="Adds 2.7 false hours: visits are extended and merged")
def test_lost_off_reports_add_few_false_hours():
    home = simulate_active_home()
    for day in range(9, 17, 2):
        morning = Scenario.start + day * DAY + 9 * HOUR
        start = next(t for t, key, on in home.changes if key == KITCHEN and on and t > morning)
        home = fault_injection.force_state(home, (start, start + 6 * HOUR), [KITCHEN], True)
    control = evaluate_control(simulate_active_home)
    assert evaluate_home(home).false_hours <= control.false_hours + 1


def test_device_filters_are_independent_of_batch_size_and_restarts():
    home = devices.add_resident_phone(simulate_counter_home(1), SimulationRandom(1))
    home = fault_injection.force_state(home, (Scenario.start + 4 * DAY, math.inf), [RESIDENT], True)
    home = devices.repeat_unlockings(devices.add_lock(home, 30), SimulationRandom(1))
    start = int(Scenario.start)
    end = start + 7 * DAY
    whole = Preprocessor(home.layout)
    expected = transform(whole, home.changes, start, end)
    split = Preprocessor(home.layout)
    frames = []
    unlock_minutes = {int(time // MINUTE) for time, key, _ in home.changes if key == LOCK}
    for stop in [*sorted(m * MINUTE + MINUTE for m in unlock_minutes if m * MINUTE < end), end]:
        frames += transform(split, home.changes, start, stop)
        start = stop
        stored = round_trip_json(split.serialize())
        split = Preprocessor(home.layout)
        split.restore(stored)
    assert frames == expected
    assert split.get_faults(end) == whole.get_faults(end)
    assert len(whole.get_faults(end)) == 3


@pytest.mark.parametrize("returns_by_door", [True, False], ids=["absence", "stalled hub"])
def test_five_silent_days_after_departure_are_gap_only_without_arrival(returns_by_door):
    home = simulate_active_home()
    absences = [(start, end) for start, end in home.absences if end - start > 30 * MINUTE]
    start = next(start for start, _ in absences if start > FAULT_START - 2 * DAY) + MINUTE
    _, later_end = next(pair for pair in absences if pair[0] > start + 5 * DAY)
    end = later_end - 10 * MINUTE if returns_by_door else later_end + MINUTE
    silent_home = fault_injection.force_state(home, (start, end), home.layout.sources, False)
    result = evaluate_home(silent_home).result
    gap_fraction = sum_durations(clip_intervals(result.gaps, start, end)) / (end - start)
    assert gap_fraction == pytest.approx(0 if returns_by_door else 1, abs=0.01)
    assert result.faults == []
    assert not [visit for visit in result.visits if start < visit.start < end]
