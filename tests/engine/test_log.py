"""Randomized tests of the visit log, and its independence of batch size and restarts."""

from contextlib import suppress
from datetime import UTC
import math
from random import Random

import pytest

from tests.engine.frames import round_trip_json
from tests.engine.harness import (
    EngineHarness,
    assert_events_alternate,
    assert_sorted_and_disjoint,
    parse_time,
)
from tools.simulator import Scenario, simulate
from visitor_detection.engine.config import Layout, Room
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.events import VisitEventType
from visitor_detection.engine.intervals import merge_intervals, subtract_interval
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import CorrectionError
from visitor_detection.engine.visits.log import MIN_FRAGMENT_DURATION
from visitor_detection.engine.visits.models import Visit
from visitor_detection.engine.visits.timeline import Timeline

pytestmark = pytest.mark.slow

START = 20_000 * DAY
OPERATIONS = (
    *["detect"] * 4,
    *["correct"] * 2,
    *("open_door", "set_present", "toggle_outage", "forget", "toggle_pause", "restart"),
)


def apply_random_correction(harness: EngineHarness, rng):
    """Attempt one correction, and return the intervals that it may change."""
    now = harness.now
    queries = harness.engine.queries
    visit = rng.choice([*harness.visits, *queries.get_restorable_visits(), Visit("none", 0, 1)])
    start = now - rng.randint(2, 300) * MINUTE
    end = min(now, start + rng.randint(1, 150) * MINUTE)
    method_name, *args = rng.choice(
        [
            *((name, visit.id) for name in ("confirm", "reject", "restore")),
            ("set_texts", visit.id, "Nurse", None),
            ("add", start, end, None, True),
            ("add", start, end, visit.id, True),
            ("report_visitor",),
            ("report_alone",),
        ]
    )
    affected = [(visit.start, visit.end_or_inf)] if visit.id in args else []
    # A correction of a retimed visit also affects the interval in which it was detected.
    references = [item.detection_ref for item in queries.get_corrections() if item.visit_id in args]
    affected += [(item.start, item.end or math.inf) for item in references if item]
    if method_name == "add":
        affected.append((start - MIN_FRAGMENT_DURATION, end + MIN_FRAGMENT_DURATION))
    if not args:
        latest_starts = [latest.start for latest in harness.visits[-1:]]
        affected.append((min([now - 90 * MINUTE, *latest_starts]), math.inf))
    with suppress(CorrectionError):
        harness.call_editor(method_name, *args)
    return [
        (left - MIN_FRAGMENT_DURATION, right + MIN_FRAGMENT_DURATION) for left, right in affected
    ]


def get_visit_time_outside(visits: list[Visit], excluded):
    intervals = merge_intervals([(visit.start, visit.end_or_inf) for visit in visits])
    for interval in excluded:
        intervals = subtract_interval(intervals, *interval)
    return intervals


def set_random_candidates(harness: EngineHarness, rng):
    ages = rng.sample(range(1, 120), rng.randint(0, 5))
    bounds = sorted(harness.now - age * MINUTE for age in ages)
    harness.candidates = tuple(
        map(VisitCandidate, bounds[::2], [*bounds[1::2], None], strict=False)
    )
    harness.since = harness.now - rng.choice([rng.randint(0, 120), 120]) * MINUTE


@pytest.mark.parametrize("seed", [*range(60), 1974])
def test_corrections_are_local_and_undoing_them_restores_log(seed):
    harness = EngineHarness()
    rng = Random(seed)
    harness.open_door("12:30")
    harness.advance_to("13:00")
    harness.set_candidates(
        "8:10-8:50", "9:30-9:45", "10:00-11:30", rng.choice(["12:30-", "12:30-12:50"])
    )
    original = harness.visits
    for _ in range(rng.randint(1, 12)):
        harness.now += rng.choice([1, 70])
        before = harness.visits
        affected = apply_random_correction(harness, rng)
        assert_sorted_and_disjoint(harness.visits)
        expected = get_visit_time_outside(before, affected)
        assert get_visit_time_outside(harness.visits, affected) == expected
    corrected = harness.visits
    harness.restart()
    assert harness.visits == corrected

    pending = [item for item in harness.engine.queries.get_corrections() if not item.undone]
    rng.shuffle(pending)
    # An undo that would cover another visit is refused, and is retried after the others.
    for _ in range(len(pending)):
        for correction in list(pending):
            with suppress(CorrectionError):
                harness.call_editor("undo", correction.id)
                pending.remove(correction)
            assert_sorted_and_disjoint(harness.visits)
    assert (pending, harness.visits) == ([], original)
    assert (harness.labels.visitor, harness.labels.alone) == ((), ())
    assert_events_alternate(harness.events, harness.visits)


@pytest.mark.parametrize("seed", [*range(150), 232, 999, 1097])
def test_random_operations_keep_log_consistent(seed):
    harness = EngineHarness()
    rng = Random(seed)
    harness.advance_to("10:00")
    for _ in range(30):
        now = harness.now
        engine = harness.engine
        match rng.choice(OPERATIONS):
            case "detect":
                set_random_candidates(harness, rng)
            case "correct":
                apply_random_correction(harness, rng)
            case "open_door":
                harness.open_door(f"0:{int(now - parse_time('0:00')) // MINUTE + 2}")
            case "set_present":
                harness.present = rng.choice([False, None])
            case "toggle_outage":
                harness.set_all_states(None if harness.has_motion else False)
            case "forget":
                engine.erase_range(now - rng.randint(20, 90) * MINUTE, now - 15 * MINUTE, now)
            case "toggle_pause":
                (engine.resume if engine.paused_since else engine.pause)(now)
            case "restart":
                harness.restart()
        confirmed_ids = {visit.id for visit in harness.visits if visit.source != "detected"}
        harness.advance_to(harness.now + rng.randint(1, 20) * MINUTE)
        visits = harness.visits
        assert_sorted_and_disjoint(visits)
        assert_events_alternate(harness.events, visits)
        assert confirmed_ids <= {visit.id for visit in visits}
        ongoing = next((visit for visit in visits if visit.end is None), None)
        assert harness.engine.queries.ongoing_visit == ongoing
        assert ongoing or not harness.engine.visitor_present


@pytest.mark.parametrize("seed", range(40))
def test_detector_revisions_start_and_end_each_id_once(seed):
    harness = EngineHarness()
    rng = Random(seed)
    harness.advance_to("10:00")
    for _ in range(25):
        set_random_candidates(harness, rng)
        harness.advance_to(harness.now + rng.randint(1, 10) * MINUTE)
    histories = {}
    for event in harness.events:
        if event.event_type is not VisitEventType.UPDATED:
            histories.setdefault(event.visit.id, []).append(event.event_type.removeprefix("visit_"))
    assert histories
    for visit in harness.visits:
        history = histories.pop(visit.id)
        assert history == ["started", "ended"] or (visit.is_open and history == ["started"])
    for history in histories.values():
        assert history in (["started", "retracted"], ["started", "ended", "retracted"])


@pytest.mark.parametrize(
    ("start_hour", "hours", "expected"),
    [(22, 9, True), (2, 2, False), (8, 12, False), (8, 20, True)],
)
def test_overnight_requires_four_hours_that_include_night(start_hour, hours, expected):
    visit = Visit("a", START + start_hour * HOUR, START + (start_hour + hours) * HOUR)
    assert visit.is_overnight(UTC, math.inf) is expected


def test_empty_timeline_is_one_gap():
    timeline = Timeline(Layout((Room("Den", 1, ("a",)),), (), UTC))
    assert timeline.get_gaps(0, 1e12) == [(0, 1e12)]
    assert timeline.has_door_opened(0, HOUR) is None


@pytest.mark.parametrize("batch_duration", [7 * MINUTE + 1, 11 * HOUR, 9 * DAY])
def test_result_is_independent_of_batch_size_and_restarts(batch_duration):
    recording = simulate(Scenario(seed=2, days=8, start=START, sensors="slow"))
    outage = (START + 4.3 * DAY, START + 6 * DAY)
    changes = [change for change in recording.changes if not outage[0] <= change[0] < outage[1]]
    changes += [(outage[0], key, None) for key in recording.layout.sources]

    def run_engine(step, batches_per_restart):
        engine = Engine(recording.layout, DetectionSettings(), START)
        now = START
        batch_count = 0
        remaining = sorted(changes, key=lambda change: change[0], reverse=True)
        while now < START + 8 * DAY:
            now = min(now + step, START + 8 * DAY)
            batch_count += 1
            batch = []
            while remaining and remaining[-1][0] <= now:
                batch.append(remaining.pop())
            engine.process_changes(batch, now)
            if batches_per_restart and batch_count % batches_per_restart == 0:
                model_state = round_trip_json(engine.serialize_model())
                engine = Engine(
                    recording.layout,
                    DetectionSettings(),
                    now,
                    round_trip_json(engine.serialize_log()),
                )
                engine.load_model(model_state)
        assert engine.queries.get_visits()
        return round_trip_json(engine.serialize_log()), engine.serialize_model()["timeline"]

    restarted = run_engine(batch_duration, math.ceil(5 * HOUR / batch_duration))
    assert restarted == run_engine(HOUR, None)
