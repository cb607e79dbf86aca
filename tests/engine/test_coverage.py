"""Gaps, coverage levels, absences and the probability history."""

import json
from unittest.mock import patch

import pytest

from tests.engine.harness import EngineHarness, parse_intervals, parse_time
from visitor_detection.engine.detectors.base import ProbabilitySegment, VisitCandidate
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.planned_visits.calendar_sync import CalendarSnapshot
from visitor_detection.engine.planned_visits.models import PlannedVisit
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.units import DAY, MINUTE


@pytest.fixture
def harness():
    return EngineHarness()


@pytest.fixture
def frame_overrides(monkeypatch):
    """Values that override the preprocessor's output, by `FrameBatch.frames` column."""
    overrides = {}
    transform = Preprocessor.transform

    def transform_and_override(*arguments):
        batch = transform(*arguments)
        batch.missing_since = overrides.get("missing_since")
        for name in overrides.keys() - {"missing_since"}:
            batch.frames[name] = overrides[name]
        return batch

    monkeypatch.setattr(Preprocessor, "transform", transform_and_override)
    return overrides


def create_segment(times, probability):
    return ProbabilitySegment(*parse_intervals(times)[0], probability, 0.1, 1.0, 0.5)


def test_probability_segments_are_revised_stored_and_erased(harness: EngineHarness):
    harness.advance_to("10:00")
    harness.segments = (create_segment("9:00-9:20", 0.2), create_segment("9:20-10:00", 0.4))
    harness.advance_to("10:01")
    harness.segments = (create_segment("9:10-9:30", 0.9),)
    harness.advance_to("10:02")
    harness.engine.erase_range(parse_time("9:50"), parse_time("10:00"), harness.now)
    harness.restart()
    harness.segments = (create_segment("9:50-10:00", 0.9),)
    harness.advance_to("10:04")
    assert harness.engine.queries.get_probability_segments(0, harness.now) == [
        create_segment("9:00-9:10", 0.2),
        create_segment("9:10-9:30", 0.9),
        create_segment("9:30-9:50", 0.4),
    ]


def test_pause_has_no_probability_segments(harness: EngineHarness):
    harness.advance_to("9:00")
    harness.engine.pause(parse_time("9:00"))
    harness.advance_to("9:30")
    harness.engine.resume(parse_time("9:30"))
    harness.segments = (create_segment("8:30-9:30", 0.2),)
    harness.advance_to("9:35")
    assert harness.engine.queries.get_probability_segments(0, harness.now) == [
        create_segment("8:30-9:00", 0.2)
    ]


def test_stalled_hub_becomes_gap_from_start_of_stall(harness: EngineHarness, frame_overrides):
    harness.open_door("9:00")
    harness.advance_to("14:00")
    harness.absences = tuple(parse_intervals("9:00-14:00"))
    harness.segments = (create_segment("8:30-14:00", 0),)
    harness.advance_to("14:01")
    frame_overrides.update(observed=False, missing_since=parse_time("9:01"))
    harness.advance_to("14:02")
    harness.absences = tuple(parse_intervals("9:00-14:02"))
    harness.advance_to("14:05")
    queries = harness.engine.queries
    period = (parse_time("8:30"), parse_time("14:05"))
    assert (
        queries.get_gaps(*period)
        == queries.get_unobserved_intervals(*period)
        == parse_intervals("9:01-14:05")
    )
    assert (queries.get_absences(*period), queries.get_probability_segments(*period)) == (
        [],
        [create_segment("8:30-9:01", 0)],
    )
    assert queries.get_coverage_levels(*period)[1].start == parse_time("9:01")
    assert not any(
        level.rooms for level in queries.get_coverage_levels(parse_time("9:01"), harness.now)
    )
    assert queries.compute_totals(parse_time("8:30"), harness.now, harness.now).all.count is None
    assert (harness.engine.visitor_present, harness.engine.occupancy) == (None, None)


def test_low_coverage_is_gap_but_still_detects_visits(harness: EngineHarness, frame_overrides):
    harness.advance_to("9:00")
    frame_overrides.update(room_coverage=0.4, door_coverage=0.7)
    harness.advance_to("9:30")
    assert (harness.engine.status, harness.engine.visitor_present) == (EngineStatus.NO_DATA, None)
    harness.set_candidates("9:10-")
    assert harness.engine.visitor_present
    harness.restart()
    assert harness.engine.queries.get_gaps(parse_time("8:30"), harness.now) == parse_intervals(
        "9:00-9:31"
    )
    assert harness.engine.queries.get_coverage_levels(parse_time("9:00"), harness.now) == [
        (parse_time("9:00"), parse_time("9:31"), 0.4, 0.7)
    ]


def test_visit_continues_while_motion_is_ignored(harness: EngineHarness, frame_overrides):
    frame_overrides.update(ignored=True)
    harness.advance_to("8:30")
    assert (harness.engine.status, harness.engine.visitor_present) == (EngineStatus.IGNORING, None)
    frame_overrides.clear()
    harness.open_door("9:00")
    harness.set_candidates("9:00-")
    harness.advance_to("9:20")
    frame_overrides.update(ignored=True)
    harness.present = False
    harness.advance_to("10:30")
    assert (harness.engine.status, harness.engine.visitor_present) == (EngineStatus.IGNORING, True)
    frame_overrides.clear()
    harness.present = True
    harness.open_door("11:00")
    harness.set_candidates("9:00-11:00")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("9:00-11:00"),
        ["started", "ended"],
    )


def test_absences_and_coverage_outlive_timeline_retention(harness: EngineHarness):
    harness.advance_to("10:00")
    harness.absences = tuple(parse_intervals("9:00-9:40"))
    harness.segments = (create_segment("9:00-9:40", 0),)
    harness.advance_to("10:01")
    harness.absences = ()
    harness.since = harness.now
    harness.set_all_states(None)
    harness.now += 40 * DAY
    harness.set_all_states(state=False)
    harness.advance_to(harness.now + 5 * MINUTE)
    queries = harness.engine.queries
    period = (parse_time("9:00"), parse_time("10:00"))
    assert (
        queries.get_probability_segments(*period),
        queries.get_unobserved_intervals(*period),
    ) == ([], [period])
    assert (queries.get_absences(*period), queries.get_coverage_levels(*period)[0].rooms) == (
        parse_intervals("9:00-9:40"),
        1,
    )


def test_unknown_records_are_preserved_until_erased(harness: EngineHarness):
    harness.advance_to("10:00")
    harness.set_candidates("9:00-9:30")
    log = json.loads(json.dumps(harness.engine.serialize_log()))
    (detection,) = log["detections"].values()
    detection["named_by"] = "lock"
    detection["candidate"]["reasons"].append({"code": "doorbell"})
    log["corrections"]["c9"] = {
        "id": "c9",
        "kind": "cancel_call",
        "created": {"time": parse_time("9:50")},
    }
    log["callers"] = {"a": {"start": parse_time("8:10"), "end": parse_time("8:11")}}
    expected = harness.visits
    harness.create_engine(log)
    assert (harness.visits, harness.engine.serialize_log()) == (expected, log)
    harness.engine.erase_range(parse_time("8:00"), parse_time("8:30"), harness.now)
    assert harness.engine.serialize_log()["callers"] == {}


def test_relearn_fills_invalidated_time_and_keeps_first_outcome(
    harness: EngineHarness, frame_overrides
):
    harness.engine.finish_backfill()
    harness.engine.set_calendars(["care"], harness.now)
    plan = PlannedVisit("care", parse_time("9:00"), parse_time("9:30"))
    harness.advance_to("10:00")
    frame_overrides.update(observed=False, missing_since=parse_time("8:30"))
    harness.advance_to("10:01")
    frame_overrides.clear()
    harness.engine.sync_calendar("care", CalendarSnapshot(0, harness.now, [plan]), harness.now)
    harness.advance_to("10:02")

    harness.candidates = (VisitCandidate(parse_time("9:00"), parse_time("9:30")),)
    history = [(parse_time("8:00"), key, False) for key in harness.engine.layout.sources]
    for time in (plan.start, plan.end):
        history += [(time, "door", True), (time + 1, "hall", True)]
        history += [(time + 4, "door", False), (time + 8, "hall", False)]
    with patch("visitor_detection.engine.pipeline.create_detector", return_value=harness):
        harness.engine.relearn(harness.now, use_history=True)
        harness.engine.process_history(history, harness.now)
    harness.engine.finish_backfill()
    harness.advance_to("10:10")
    harness.engine.update_outcomes(harness.now)
    queries = harness.engine.queries
    (decided,) = queries.get_planned_visits(0, harness.now)
    assert (queries.get_gaps(parse_time("8:00"), harness.now), harness.visit_times) == (
        [],
        parse_intervals("9:00-9:30"),
    )
    # The fake detector supplies no motion evidence, so the new match is not enough for `seen`.
    assert (decided.delivery.first_outcome, decided.result.outcome) == ("no_data", "unsure")
    assert decided.result.visit_ids == (harness.visits[0].id,)
    assert harness.event_types == ["no_data"]


@pytest.mark.slow
@pytest.mark.parametrize(("extra_training_days", "keeps_model"), [(0, False), (9, True)])
def test_layout_change_keeps_visits_and_longer_trained_model(
    harness: EngineHarness, extra_training_days, keeps_model
):
    harness.engine.finish_backfill()
    harness.advance_to("11:00")
    harness.set_candidates("8:10-8:30")
    harness.candidates += (VisitCandidate(parse_time("10:00"), parse_time("10:30")),)
    harness.engine.process_changes((), harness.now + MINUTE, live=False)
    harness.now += MINUTE
    model_state = harness.engine.serialize_model()
    model_state["layout"]["doors"] = []
    model_state["training_start"] -= extra_training_days * DAY
    harness.create_engine(harness.engine.serialize_log())
    harness.engine.load_model(model_state)

    backfill_detector = EngineHarness()
    backfill_detector.set_candidates("9:00-9:30")
    history = [(parse_time("8:00"), key, False) for key in harness.engine.layout.sources]
    with patch("visitor_detection.engine.pipeline.create_detector", return_value=backfill_detector):
        harness.engine.process_history(history, harness.now)
    harness.engine.finish_backfill()
    harness.labels = None
    harness.call_editor("confirm", harness.visits[0].id)
    assert (harness.labels is not None) is keeps_model
    harness.advance_to("11:10")
    assert (harness.visit_times, harness.event_types) == (
        parse_intervals("8:10-8:30", "10:00-10:30"),
        ["started", "ended"],
    )
