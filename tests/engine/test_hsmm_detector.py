"""The automatic detector in the engine, on simulated homes."""

from dataclasses import replace
import json
from random import Random

import numpy as np
import pytest

from tests.engine.frames import round_trip_json
from tests.engine.hsmm_harness import (
    BEDROOM,
    DOOR,
    HALL,
    KITCHEN,
    LIVING,
    NOON,
    SEEDS,
    START,
    TRAINING_DAYS,
    create_trained_engine,
    get_detector_state,
    get_frames,
    get_trained_layout,
    get_visits_since_noon,
    make_door_crossing,
    make_entry_while_away,
    make_motion,
    make_one_person,
    make_two_people,
    make_visit_at_noon,
)
from tests.engine.scoring import count_matches
from tools.simulator import Scenario, simulate
from visitor_detection.command.replay import replay
from visitor_detection.engine.config import Room
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import Occupancy, Sensitivity
from visitor_detection.engine.detectors.hsmm.frames import (
    FRAME_SECONDS,
    FRAMES_PER_DAY,
    SLOTS_PER_DAY,
)
from visitor_detection.engine.detectors.hsmm.hyperparameters import Hyperparameters
from visitor_detection.engine.detectors.hsmm.linalg import compute_gram_matrix
from visitor_detection.engine.detectors.hsmm.parameters import estimate_parameters
from visitor_detection.engine.detectors.hsmm.topology import ARRIVALS
from visitor_detection.engine.engine import Engine, EngineStatus
from visitor_detection.engine.reasons import ReasonCode
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo


def compute_visit_rates(engine):
    """Return the arrival rate by weekday and quarter of an hour."""
    parameters = estimate_parameters(engine.layout, get_frames(engine), Hyperparameters())
    return parameters.event_rates[:, ARRIVALS].sum(axis=1).reshape(7, SLOTS_PER_DAY)


def compute_room_on_mask(home, room, seconds):
    mask = np.zeros(len(seconds), bool)
    for sensor in home.rooms[room]:
        changes = [change for change in home.changes if change[1] == sensor]
        times, _, states = zip(*changes, strict=True)
        mask |= np.array(states)[np.searchsorted(times, seconds) - 1]
    return mask


@pytest.mark.slow
@pytest.mark.parametrize("sensors", ["fast", "slow", "mixed"])
def test_f1_exceeds_threshold_for_each_sensor_type(sensors):
    match_count = 0
    total_count = 0
    for seed in SEEDS:
        home = simulate(Scenario(seed=seed, sensors=sensors, days=12))
        detected, actual = (
            [visit for visit in visits if visit.start > START + 5 * DAY]
            for visits in (replay(home.layout, home.changes).visits, home.visits)
        )
        match_count += count_matches(detected, actual)
        total_count += len(detected) + len(actual)
    assert 2 * match_count / total_count > 0.75


@pytest.mark.slow
def test_homes_without_visitors_log_few_visits():
    homes = [simulate(Scenario(seed=seed, carer_visits=0, other_visits=0)) for seed in SEEDS]
    assert sum(len(replay(home.layout, home.changes).visits) for home in homes) <= 2


@pytest.mark.slow
def test_daily_carer_visits_are_still_detected_after_four_weeks():
    home = simulate(Scenario(seed=SEEDS[1], days=42, other_visits=0, sensors="slow"))
    detected = replay(home.layout, home.changes).visits
    actual = [visit for visit in home.visits if visit.start > START + 28 * DAY]
    assert count_matches(detected, actual) > 0.85 * len(actual)


@pytest.mark.slow
def test_higher_sensitivity_reports_presence_for_longer():
    home = simulate(Scenario(seed=SEEDS[2], days=10, other_visits=2))
    results = [
        replay(home.layout, home.changes, DetectionSettings(sensitivity=sensitivity))
        for sensitivity in Sensitivity
    ]
    cautious, balanced, eager = (
        sum((end or start) - start for start, end in result.live) for result in results
    )
    assert cautious < balanced < eager


def test_visit_is_reported_within_minutes_and_logged_between_its_openings():
    engine = create_trained_engine(make_visit_at_noon())
    engine.process_changes((), NOON + 13 * MINUTE)
    assert engine.occupancy is Occupancy.COMPANY
    engine.process_changes((), NOON + 2 * HOUR)
    [visit] = get_visits_since_noon(engine)
    assert (visit.start, visit.end) == (NOON + 5, NOON + 40 * MINUTE)
    assert visit.door_confirmed
    assert visit.confidence > 0.9
    reason = visit.reasons[0]
    assert (reason.code, reason.rooms) == (ReasonCode.ROOMS_TOGETHER, ("living", "kitchen"))
    assert 25 <= reason.value <= 39
    assert engine.occupancy is Occupancy.ALONE


def test_short_exit_does_not_split_visit():
    changes = make_two_people(NOON, 30) + make_two_people(NOON + 33 * MINUTE, 27)
    for minutes in (0.1, 30, 33, 60):
        changes += make_door_crossing(NOON + minutes * MINUTE)
    engine = create_trained_engine(changes + make_one_person(NOON + HOUR, 60))
    engine.process_changes((), NOON + 2 * HOUR)
    assert [visit.end for visit in get_visits_since_noon(engine)] == [NOON + HOUR]


def test_absence_is_reported_and_is_not_visit():
    end = NOON + 2 * HOUR
    crossings = make_door_crossing(NOON + 5) + make_door_crossing(end)
    engine = create_trained_engine(crossings + make_one_person(end, 60))
    engine.process_changes((), NOON + HOUR)
    assert engine.occupancy is Occupancy.EMPTY
    assert engine.empty_since == pytest.approx(NOON, abs=FRAME_SECONDS)
    engine.process_changes((), end + HOUR)
    assert engine.empty_since is None
    assert engine.queries.get_absences(0, end + DAY)[-1] == (NOON + 5, end)
    assert get_visits_since_noon(engine) == []


@pytest.mark.parametrize("cause", ["pause", "outage", "erasure"])
def test_absence_does_not_continue_through_unmonitored_time(cause):
    engine = create_trained_engine(make_door_crossing(NOON + 5))
    start = NOON + HOUR
    now = start + 10 * MINUTE
    engine.process_changes((), start)
    if cause == "pause":
        engine.pause(start)
    unavailable = engine.layout.sources if cause == "outage" else ()
    engine.process_changes([(start, key, None) for key in unavailable], now)
    if cause == "erasure":
        engine.erase_range(start, now, now)
    assert engine.empty_since is None


def test_opening_in_last_seconds_of_outage_is_ignored():
    end = NOON + HOUR
    changes = [(end - 8, DOOR, True), (end + 2, DOOR, False)]
    for key in get_trained_layout().sensors:
        changes += [(NOON, key, None), (end + 5, key, False)]
    engine = create_trained_engine(changes + make_one_person(end + MINUTE, 60))
    engine.process_changes((), end + HOUR)
    assert engine.status is EngineStatus.MONITORING
    assert get_visits_since_noon(engine) == []


def test_classifier_is_refitted_without_room_that_is_unmonitored_for_three_hours():
    failure = NOON + 10 * MINUTE
    changes = [(failure, KITCHEN, None)]
    for minutes in range(0, 200, 27):
        changes += make_motion(LIVING, NOON + minutes * MINUTE, 2)
    engine = create_trained_engine(changes)
    engine.process_changes((), failure + 3 * HOUR - 2 * MINUTE + 10)
    assert KITCHEN in get_detector_state(engine)["trainer"]["classifier"]["sensors"]
    engine.process_changes((), failure + 3 * HOUR + 3 * MINUTE + 10)
    assert engine.status is EngineStatus.MONITORING
    assert KITCHEN not in get_detector_state(engine)["trainer"]["classifier"]["sensors"]


def test_visit_ends_at_start_of_outage():
    outage_start = NOON + 30 * MINUTE
    changes = make_door_crossing(NOON + 5) + make_two_people(NOON, 30)
    changes += [(outage_start + 40, key, None) for key in get_trained_layout().sources]
    engine = create_trained_engine(changes)
    engine.process_changes((), NOON + 3 * HOUR)
    assert [visit.end for visit in get_visits_since_noon(engine)] == [outage_start]
    assert engine.visitor_present is None


def test_visit_that_ends_just_before_outage_is_logged():
    outage_start = NOON + 44 * MINUTE
    changes = [change for change in make_visit_at_noon() if change[0] < outage_start]
    changes += [(outage_start, key, None) for key in get_trained_layout().sources]
    engine = create_trained_engine(changes)
    engine.process_changes((), NOON + 3 * HOUR)
    [visit] = get_visits_since_noon(engine)
    assert (visit.start, visit.end) == (NOON + 5, NOON + 40 * MINUTE)


def test_entry_while_resident_is_away_is_visit():
    engine = create_trained_engine(make_entry_while_away())
    engine.process_changes((), NOON + 3 * HOUR)
    [visit] = get_visits_since_noon(engine)
    assert (visit.start, visit.end) == (NOON + HOUR, NOON + 2 * HOUR)
    assert visit.reasons[0].code is ReasonCode.RESIDENT_AWAY


@pytest.mark.parametrize(
    "changes",
    [
        [(NOON + 300, "away", True), *make_one_person(NOON, 180)],
        [*make_entry_while_away(), (NOON + 85 * MINUTE, "away", False)],
    ],
    ids=["inaccurate position", "late report"],
)
def test_wrong_position_logs_no_visit(changes):
    engine = create_trained_engine(changes)
    engine.process_changes((), NOON + 3 * HOUR)
    assert get_visits_since_noon(engine) == []


def test_model_loads_with_changed_layout():
    layout = get_trained_layout()
    rooms = [room for room in reversed(layout.rooms) if room.name != "bathroom"]
    layout = replace(layout, rooms=(Room("study", 99, ("study",)), *rooms))
    engine = create_trained_engine([(NOON, "study", False), *make_visit_at_noon()], layout)
    engine.process_changes((), NOON + 2 * HOUR)
    assert engine.status is EngineStatus.MONITORING
    assert [visit.start for visit in get_visits_since_noon(engine)] == [NOON + 5]


@pytest.mark.parametrize("minutes", [20, 42, 110])
def test_erasure_removes_visit_from_detector_state(minutes):
    engine = create_trained_engine(make_visit_at_noon())
    now = NOON + minutes * MINUTE
    end = min(now, NOON + HOUR)
    engine.process_changes((), now)
    assert str(NOON + 5) in json.dumps(get_detector_state(engine))
    engine.erase_range(NOON, end, now)
    assert str(NOON + 5) not in json.dumps(get_detector_state(engine))
    engine.load_model(round_trip_json(engine.serialize_model()))
    engine.process_changes((), NOON + 2 * HOUR)
    assert all(visit.start >= end - MINUTE for visit in get_visits_since_noon(engine))


def test_erasure_deletes_frames_and_refits_classifier():
    engine = create_trained_engine([])
    start = START + 3 * DAY
    end = start + DAY
    classifier = get_detector_state(engine)["trainer"]["classifier"]
    engine.erase_range(start, end, NOON)
    times = get_frames(engine)["number"] * FRAME_SECONDS
    assert not ((start <= times) & (times < end)).any()
    assert (times < start).any()
    assert get_detector_state(engine)["trainer"]["classifier"] != classifier


def test_erasing_all_data_restarts_training():
    engine = create_trained_engine(make_visit_at_noon())
    engine.erase_range(0, NOON, NOON)
    engine.process_changes((), NOON + HOUR)
    assert (engine.status, engine.visitor_present) == (EngineStatus.TRAINING, None)


def test_pause_stores_no_motion():
    engine = create_trained_engine(make_visit_at_noon())
    engine.pause(NOON)
    engine.process_changes((), NOON + 10 * MINUTE)
    frames = get_frames(engine)
    assert not frames["motion"][frames["number"] * FRAME_SECONDS >= NOON].any()


@pytest.mark.slow
def test_frame_table_is_bounded():
    home = simulate(Scenario(seed=SEEDS[0], days=33, sensors="very-slow"))
    engine = Engine(home.layout, DetectionSettings(), START)
    engine.process_changes(home.changes, START + 33 * DAY)
    assert 28 * FRAMES_PER_DAY <= len(get_frames(engine)) <= 29 * FRAMES_PER_DAY
    assert count_matches(engine.queries.get_visits(), home.visits[-5:]) >= 4


@pytest.fixture(scope="module")
def home_with_idle_pairs():
    """Return a home, the door opening pairs added without a visitor, and the detected visits."""
    home = simulate(Scenario(seed=SEEDS[1], days=21, carer_visits=0, other_visits=0.3, bursty=True))
    rng = Random(1)
    occupied = [(visit.start, visit.end) for visit in home.visits] + home.absences
    pairs = []
    for day in range(3, 21):
        start = START + day * DAY + rng.uniform(9, 19) * HOUR
        end = start + rng.uniform(20, 60) * MINUTE
        if not any(first < end + HOUR and start - HOUR < last for first, last in occupied):
            pairs.append(home.visits[0]._replace(start=start, end=end))
    door_changes = [
        change for pair in pairs for time in pair[:2] for change in make_door_crossing(time)[:2]
    ]
    changes = sorted(home.changes + door_changes, key=lambda change: change[0])
    return home, pairs, replay(home.layout, changes).visits


@pytest.mark.slow
def test_opening_pairs_without_visitor_are_not_visits(home_with_idle_pairs):
    _, pairs, detected = home_with_idle_pairs
    assert len(pairs) >= 8
    assert count_matches(detected, pairs) <= 1
    assert detected


@pytest.mark.slow
@pytest.mark.xfail(strict=True, reason="Finds 2: the rate offset lowers the rate that it estimates")
def test_rare_visits_are_detected_among_opening_pairs(home_with_idle_pairs):
    home, _, detected = home_with_idle_pairs
    assert count_matches(detected, home.visits) >= 3


@pytest.mark.slow
def test_regular_door_use_is_not_visit():
    home = simulate(Scenario(seed=SEEDS[2], carer_visits=0, other_visits=0, door_routines=True))
    assert len(replay(home.layout, home.changes).visits) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_absence_at_night_is_detected(seed):
    home = simulate(Scenario(seed=seed, days=TRAINING_DAYS + 1, carer_visits=1))
    start = START + TRAINING_DAYS * DAY + 2.5 * HOUR
    end = start + 100 * MINUTE
    changes = [change for change in home.changes if change[0] < start - MINUTE]
    changes += [(start - MINUTE, key, False) for key in home.layout.sources]
    changes += make_motion(HALL, start - 40, 0.5)
    changes += make_door_crossing(start) + make_door_crossing(end) + make_one_person(end, 60)
    engine = Engine(home.layout, DetectionSettings(), START)
    engine.process_changes(changes, start + 50 * MINUTE)
    assert engine.occupancy is Occupancy.EMPTY
    engine.process_changes((), end + HOUR)
    assert engine.occupancy is Occupancy.ALONE
    assert engine.queries.get_absences(start - HOUR, end) == [(start, end)]


@pytest.mark.slow
def test_simultaneous_rooms_reason_agrees_with_sensor_history():
    home = simulate(Scenario(seed=SEEDS[0], days=10, other_visits=1.5, sensors="fast"))
    reasons = [
        (visit, reason)
        for visit in replay(home.layout, home.changes).visits
        for reason in visit.reasons
        if reason.code is ReasonCode.ROOMS_TOGETHER and visit.end
    ]
    assert len(reasons) > 5
    for visit, reason in reasons:
        seconds = np.arange(visit.start, visit.end)
        first, second = (compute_room_on_mask(home, room, seconds) for room in reason.rooms)
        simultaneous = np.convolve(first, np.ones(31), "same").astype(bool) & second
        assert reason.value <= len(seconds) / MINUTE
        assert reason.value <= 2 * len(set(seconds[simultaneous] // MINUTE))


def test_every_monitored_minute_has_probability_and_coverage():
    engine = create_trained_engine(make_visit_at_noon())
    engine.process_changes((), NOON + 2 * HOUR)
    segments = engine.queries.get_probability_segments(NOON - HOUR, NOON + 90 * MINUTE)
    assert sum(segment.end - segment.start for segment in segments) == 150 * MINUTE
    for segment in segments:
        assert (segment.company > 0.9) == (NOON <= segment.start < NOON + 40 * MINUTE)
        assert segment.coverage == segment.door_coverage == 1


@pytest.mark.slow
def test_added_visits_raise_rate_at_their_local_time_and_weekday():
    home = simulate(Scenario(seed=SEEDS[0], days=20, carer_visits=0, other_visits=0))
    # START is midnight on a Thursday in Berlin.
    fridays = [START + day * DAY + 15 * HOUR for day in (1, 8, 15)]
    changes = list(home.changes)
    for time in fridays:
        changes += make_door_crossing(time) + make_door_crossing(time + HOUR)
    engine = Engine(home.layout, DetectionSettings(), START)
    now = START + 17 * DAY
    engine.process_changes(changes, now)
    before = compute_visit_rates(engine)
    with engine.open_editor(AuditInfo(now)) as editor:
        for time in fridays:
            editor.add(time, time + HOUR, cover_several=True)
    engine.process_changes((), START + 19 * DAY)
    after = compute_visit_rates(engine)
    assert after[4, 15 * 4] > 2 * before[4, 15 * 4]
    assert after[4, 15 * 4] > 1.5 * max(after[1, 15 * 4], after[4, 10 * 4])


@pytest.mark.slow
def test_rejected_visits_lower_visit_rate():
    home = simulate(Scenario(seed=SEEDS[0], days=12, carer_visits=1, other_visits=0))
    engine = Engine(home.layout, DetectionSettings(), START)
    now = START + 10 * DAY
    engine.process_changes(home.changes, now)
    before = compute_visit_rates(engine).max()
    with engine.open_editor(AuditInfo(now)) as editor:
        for visit in engine.queries.get_visits():
            editor.reject(visit.id)
    engine.process_changes((), START + 11.2 * DAY)
    assert compute_visit_rates(engine).max() < before / 2


@pytest.mark.slow
def test_visits_are_detected_with_100_sensors():
    home = simulate(
        Scenario(seed=SEEDS[0], days=7, floor_plan="house", sensor_count=100, sensors="slow")
    )
    actual = [visit for visit in home.visits if visit.start > START + 4 * DAY]
    assert count_matches(replay(home.layout, home.changes).visits, actual) >= 0.7 * len(actual)


def test_long_stay_does_not_remove_later_visit():
    stay_end = NOON + 5.5 * HOUR
    visit_start = NOON + 7 * HOUR
    visit_end = visit_start + 40 * MINUTE
    changes = make_one_person(stay_end, 88) + make_two_people(visit_start, 40)
    for index in range(11):
        changes += make_two_people(NOON + index * HOUR / 2, 22)
    for time in (NOON + 5, stay_end, visit_start, visit_end):
        changes += make_door_crossing(time)
    engine = create_trained_engine(changes + make_one_person(visit_end, 480))
    engine.process_changes((), visit_start + 8 * HOUR)
    assert [visit.start for visit in get_visits_since_noon(engine)] == [NOON + 5, visit_start]


def test_overnight_stay_is_one_visit():
    start = NOON + 8 * HOUR
    morning = NOON + 20 * HOUR
    end = morning + 3 * HOUR
    changes = make_motion(LIVING, NOON, 478, period=410)
    changes += make_door_crossing(start) + make_door_crossing(end)
    for index in range(6):
        for time in (start, morning):
            changes += make_two_people(time + index * HOUR / 2, 22)
    for hours in range(3, 12):
        changes += make_motion(BEDROOM, start + hours * HOUR, 1)
    engine = create_trained_engine(changes + make_one_person(end, 60))
    engine.process_changes((), end + HOUR)
    assert [(visit.start, visit.end) for visit in engine.queries.get_visits(NOON)] == [(start, end)]


def test_vacuum_neither_creates_nor_splits_visit():
    layout = replace(get_trained_layout(), ignore_sources=("vacuum",))
    visit_end = NOON + 80 * MINUTE
    later = NOON + 3 * HOUR
    changes = [(NOON, "vacuum", False), *make_two_people(NOON, 80), *make_two_people(later, 40)]
    changes += make_one_person(visit_end, 98) + make_one_person(later + 45 * MINUTE, 60)
    for time in (NOON + 5, visit_end, later, later + 40 * MINUTE):
        changes += make_door_crossing(time)
    for start, end in ((NOON + 25 * MINUTE, NOON + HOUR), (later - MINUTE, later + 45 * MINUTE)):
        changes += [(start, "vacuum", True), (end, "vacuum", False)]
    engine = create_trained_engine(changes, layout)
    engine.process_changes((), later + 100 * MINUTE)
    [visit] = get_visits_since_noon(engine)
    assert (visit.start, visit.end) == (NOON + 5, visit_end)


@pytest.mark.parametrize("shape", [(1, 1), (240, 32), (700, 75)])
def test_tiled_gram_matrix_equals_direct_product(shape):
    matrix = np.random.default_rng(0).random(shape)
    assert compute_gram_matrix(matrix) == pytest.approx(matrix.T @ matrix)
