"""A decided outcome is a stored fact. Calendars, lost models and new settings do not change it."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from tests.engine.calendar_harness import CalendarHarness, build_event
from tests.engine.frames import round_trip_json
from tests.engine.harness import parse_intervals, parse_time
from visitor_detection.engine.planned_visits.overrides import OverrideType

TOMORROW = "33:00-33:30"


def create_home_with_history(**options):
    """Return a home at 16:30 with a kept, a missed and an unsure visit, and one tomorrow."""
    home = CalendarHarness("9:00-9:30", "12:00-12:30", "15:00-15:30", TOMORROW, **options)
    home.detect_visit("9:00-9:30")
    home.open_door("15:02")
    home.open_door("15:27")
    home.advance_to("16:30")
    assert home.outcomes == ["seen", "not_seen", "weak_evidence", "pending"]
    return home


def get_history(home):
    """Return the planned visits that have begun, and the number of events so far."""
    now = home.serializer.format_time(home.now)
    past = [
        planned_visit
        for planned_visit in home.planned_visits
        if planned_visit["planned_start"] < now
    ]
    return past, len(home.published)


def shift_events(events, hours, **changes):
    return [
        replace(event, start=event.start + hours * 3600, end=event.end + hours * 3600, **changes)
        for event in events
    ]


def test_lost_model_changes_no_outcome():
    home = create_home_with_history()
    before = get_history(home)
    home.create_engine(round_trip_json(home.engine.serialize_log()))
    home.engine.finish_backfill()
    home.set_all_states(state=False)
    home.candidates = ()
    home.advance_to("30:00")
    assert get_history(home) == before


def test_override_after_lost_model_can_be_undone_exactly():
    home = create_home_with_history()
    before = home.planned_visits
    home.create_engine(round_trip_json(home.engine.serialize_log()))
    home.engine.finish_backfill()
    for index in range(3):
        home.call_editor("undo", home.override(OverrideType.CANCELLED, index).id)
    assert home.planned_visits == before


def test_new_model_version_does_not_evaluate_decided_visits_again():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.advance_to("10:30")
    before = get_history(home)
    home.set_logit("9:00-9:30", 4.0)
    with patch("visitor_detection.engine.outcome_tracker.MODEL_VERSION", 1000):
        home.restart()
        home.advance_to("15:00")
    assert get_history(home) == before


def test_same_model_revises_recent_outcome_with_event():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.advance_to("10:30")
    home.set_logit("9:00-9:30", 4.0)
    home.restart()
    home.advance_to("15:00")
    assert home.published_types == ["overdue", "not_seen", "changed"]


def test_evidence_after_one_day_changes_no_outcome():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.open_door("16:00")
    home.open_door("31:00")
    before = get_history(home)
    home.set_logit("9:00-9:30", 4.0)
    home.advance_to("36:00")
    assert get_history(home) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("remaining", "has_other_events", "is_tomorrow_kept"),
    [([TOMORROW], False, True), ([], False, True), ([], True, False)],
    ids=["past events dropped", "empty answer", "group member unavailable"],
)
def test_absence_from_snapshot_changes_no_outcome(remaining, has_other_events, is_tomorrow_kept):
    home = create_home_with_history()
    before = get_history(home)
    events = home.calendar_events
    planned_visits = home.planned_visits
    home.snapshot_options = {"has_other_events": has_other_events}
    home.set_events(*remaining)
    assert get_history(home) == before
    assert len(home.planned_visits) == 3 + is_tomorrow_kept
    home.set_events(*events)
    assert home.planned_visits == planned_visits


def test_event_that_is_dropped_when_it_ends_is_still_decided():
    home = CalendarHarness("9:00-9:15", TOMORROW)
    home.advance_to("9:16")
    home.set_events(TOMORROW)
    home.advance_to("10:30")
    assert home.published_types == ["overdue", "not_seen"]


def test_explicit_cancellation_applies_until_outcome_is_decided():
    home = CalendarHarness("9:00-9:30", "11:00-11:30")
    home.advance_to("11:35")
    home.set_events(*(replace(event, withdrawn=True) for event in home.calendar_events))
    assert home.outcomes == ["not_seen", "cancelled"]


@pytest.mark.slow
@pytest.mark.parametrize("hours", [-6, -1, 1, 2, 7])
@pytest.mark.parametrize("has_uids", [False, True])
def test_edited_series_or_time_zone_changes_only_future(hours, has_uids):
    home = CalendarHarness()
    texts = ("9:00-9:30", "33:00-33:30", "57:00-57:30")
    events = [build_event(text, uid=text * has_uids) for text in texts]
    home.set_events(*events)
    home.detect_visit("9:00-9:30")
    home.open_door("30:00")
    home.advance_to("42:00")
    before = get_history(home)
    home.set_events(*shift_events(events, hours))
    home.advance_to("43:00")
    assert get_history(home) == before
    assert home.engine.queries.get_planned_visits(home.now, parse_time("99:00"))[
        0
    ].start == parse_time(f"{57 + hours}:00")


def test_kept_visit_is_not_expected_again_when_its_series_moves_to_later_that_day():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("9:00-9:30")
    home.advance_to("9:45")
    for time in ("10:30", "11:10", "13:00"):
        home.set_events("11:00-11:30")
        home.advance_to(time)
    assert (home.published_types, home.outcomes) == (["seen"], ["seen"])


def test_missed_visit_that_is_moved_into_future_stays_and_is_planned_again():
    home = CalendarHarness(build_event("9:00-9:30", uid="a"))
    home.advance_to("10:30")
    for _ in range(2):
        home.set_events(build_event("11:00-11:30", uid="a"))
    assert home.outcomes == ["not_seen", "pending"]


@pytest.mark.parametrize("hours", [0, 0.25])
def test_replaced_calendar_does_not_duplicate_past(hours):
    home = create_home_with_history()
    before = get_history(home)
    home.calendar_events = shift_events(home.calendar_events, hours, source="new", summary="Visit")
    home.set_sources("new")
    home.advance_to("17:00")
    assert get_history(home) == before
    assert [planned_visit["summary"] for planned_visit in home.planned_visits[3:]] == ["Visit"]


def test_visit_under_way_is_decided_after_its_calendar_is_removed():
    home = CalendarHarness("9:00-9:30", TOMORROW)
    home.advance_to("9:35")
    home.set_sources()
    home.advance_to("10:30")
    assert home.outcomes == ["not_seen"]


def test_edited_schedule_changes_only_future():
    home = CalendarHarness("9:00-9:30")
    home.snapshot_options = {"keeps_past": False}
    home.advance_to("12:00")
    home.sync_calendars()
    home.set_events("10:00-10:30", "34:00-34:30")
    assert [planned_visit["planned_start"][11:16] for planned_visit in home.planned_visits] == [
        "09:00",
        "10:00",
    ]
    assert home.outcomes == ["not_seen", "pending"]


@pytest.mark.parametrize(
    ("event", "outcome"),
    [("10:00-10:30", "seen"), ("11:00-11:15", "not_seen"), ("12:15-12:45", "no_data")],
)
def test_event_added_afterwards_in_or_before_pause_is_decided(event, outcome):
    home = CalendarHarness("8:30-8:45")
    home.detect_visit("10:00-10:30")
    home.advance_to("12:00")
    home.engine.pause(home.now)
    home.advance_to("13:00")
    home.engine.resume(home.now)
    home.advance_to("14:00")
    home.sync_calendars()
    home.set_events("8:30-8:45", event)
    assert home.outcomes[1:] == [outcome]


def test_overdue_visit_that_is_moved_keeps_its_id():
    home = CalendarHarness(build_event("9:00-9:30", uid="a"))
    home.advance_to("9:35")
    home.set_events(build_event("15:00-15:30", uid="a"), build_event("9:00-9:30", uid="b"))
    overdue, change, *_ = home.published
    assert change["previous_outcome"] == change["outcome"] == "pending"
    first, second = home.planned_visits
    assert second["call_id"] == overdue["call_id"] != first["call_id"]


def test_visit_moved_in_both_of_its_calendars_stays_one():
    sources = ("care", "family")
    home = CalendarHarness(
        *(build_event("9:00-9:30", source) for source in sources), sources=sources
    )
    home.advance_to("9:35")
    for index, source in enumerate(sources):
        home.calendar_events[index] = build_event("12:00-12:30", source)
        home.sync_calendars()
    (moved,) = home.planned_visits
    assert moved["planned_start"][11:16] == "12:00"
    assert moved["call_id"] == home.published[0]["call_id"]


def test_clock_rollback_resets_what_was_decided_in_future():
    home = CalendarHarness("10:00-10:30")
    home.advance_to("11:30")
    home.engine.check_clock(parse_time("8:30"))
    assert (home.outcomes, home.planned_visits[0]["announced"]) == (["pending"], None)


def test_erasing_late_match_erases_its_planned_visit_for_good():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("11:00-11:30")
    home.advance_to("12:00")
    home.override(OverrideType.THIS_VISIT, note="Private")
    erased = home.engine.erase_range(*parse_intervals("11:10-11:20")[0], home.now)
    home.restart()
    home.sync_calendars()
    assert home.planned_visits == []
    assert home.published[0]["call_id"] in erased.visit_ids
    assert "Private" not in str(home.engine.serialize_log())


def test_erasure_removes_its_door_times_from_later_planned_visits():
    home = CalendarHarness("12:00-12:30")
    home.advance_to("13:30")
    assert home.planned_visits[0]["last_opening"] is not None
    home.engine.erase_range(*parse_intervals("8:00-8:10")[0], home.now)
    assert (home.outcomes, home.planned_visits[0]["last_opening"]) == (["not_seen"], None)
