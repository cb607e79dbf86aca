"""The events of a planned visit, and when they are published."""

from datetime import UTC, datetime

import pytest

from tests.engine.calendar_harness import CalendarHarness
from tests.engine.harness import EngineHarness, parse_time
from visitor_detection.engine.detectors.base import TrainingStatus, VisitCandidate
from visitor_detection.engine.planned_visits.overrides import OverrideType
from visitor_detection.engine.reporting.serializers import serialize_visit
from visitor_detection.engine.units import DAY, HOUR


def create_home_with_kept_visit():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("9:00-9:30")
    home.advance_to("10:30")
    return home


def test_short_visit_is_published_soon_after_departure():
    home = CalendarHarness("10:00-10:45")
    home.detect_visit("10:00-10:15")
    home.advance_to("10:30")
    (event,) = home.published
    assert event["at"] <= parse_time("10:26")
    assert event["message"].endswith("That is short of the 45 min planned.")


def test_late_match_is_published_on_arrival_and_can_be_excluded():
    home = CalendarHarness("9:00-9:30")
    home.detect_visit("11:00-11:30")
    home.advance_to("11:45")
    assert home.published_types == ["overdue", "not_seen", "arrived", "changed"]
    *_, arrival, change = home.published
    assert (arrival["outcome"], arrival["visit_id"]) == ("not_seen", home.visits[0].id)
    assert "begin at 11:00. At 11:02 it had lasted 2 min. It may have been" in arrival["message"]
    assert (change["outcome"], change["first_outcome"]) == ("late", "not_seen")
    assert change["offered"]
    assert change["after_arrival"]
    assert "120 min late. It may have been this planned visit" in change["message"]

    override = home.override(OverrideType.NOT_THIS_VISIT)
    assert (home.published[-1]["outcome"], home.published[-1]["by_hand"]) == ("not_seen", True)
    assert home.engine.queries.get_matched_planned_visit(home.visits[0]) is None
    home.call_editor("undo", override.id)
    assert home.published[-1]["outcome"] == "late"


@pytest.mark.parametrize(
    ("visit", "is_candidate"),
    [("11:00-11:05", True), ("11:00-13:00", True), ("13:30-14:00", False)],
)
def test_late_visit_unlike_plan_does_not_match(visit, is_candidate):
    home = CalendarHarness("9:00-9:30")
    home.detect_visit(visit)
    home.advance_to("14:30")
    assert home.published_types == ["overdue", "not_seen", *["arrived", "updated"] * is_candidate]
    door = "stayed shut; it had last opened at" if is_candidate else "has not opened since"
    assert home.published[-1]["message"] == (
        f"Care (09:00): The door {door} 08:05. The sensors saw no visit. They can miss a quiet one."
    )
    assert home.event_types.count("reassigned") == is_candidate


@pytest.mark.parametrize(
    ("end", "outcome"), [("10:20", "late"), ("10:30", "late"), ("13:00", "not_seen")]
)
def test_arrival_just_after_window_delays_outcome(end, outcome):
    home = CalendarHarness("9:00-9:30")
    home.detect_visit(f"10:02-{end}")
    home.advance_to("13:30")
    assert home.published_types == ["overdue", "arrived", outcome]
    assert home.planned_visits[0]["door_opened"] is (outcome == "late")


def test_opening_just_before_decision_delays_outcome():
    home = CalendarHarness("9:00-9:30")
    home.open_door("10:06")
    home.advance_to("10:17")
    home.candidates = (VisitCandidate(parse_time("10:06"), None, True),)
    home.leave("10:35")
    home.advance_to("11:00")
    assert home.published_types == ["overdue", "arrived", "late"]


def test_visit_that_is_logged_later_changes_not_seen():
    home = CalendarHarness("9:00-9:30")
    home.advance_to("12:00")
    home.set_candidates("9:05-9:30")
    assert [event["outcome"] for event in home.published] == ["pending", "not_seen", "seen"]
    assert home.planned_visits[0]["first_outcome"] == "not_seen"


def test_small_change_of_evidence_publishes_nothing():
    home = CalendarHarness("9:00-9:30", has_motion_model=True)
    home.set_logit("9:02-9:27", -4.0)
    home.open_door("9:02")
    home.open_door("9:27")
    home.advance_to("10:30")
    home.set_logit("9:02-9:27", -1.3)
    home.advance_to("15:00")
    assert home.published_types == ["not_seen"]
    assert home.planned_visits[0]["probability"] > 0.17


def test_outcome_published_during_visit_is_updated_with_its_end():
    home = CalendarHarness("9:00-10:00")
    home.detect_visit("10:20-11:15")
    home.advance_to("12:00")
    *_, during, after = home.published
    assert "At 10:55 it had lasted 35 min." in during["message"]
    assert (after["type"], after["outcome"], after["overdue"]) == ("updated", "late", True)
    assert "55 min, from 10:20 to 11:15" in after["message"]


@pytest.mark.parametrize(("end", "updates"), [("9:33", []), ("9:50", [50])])
def test_revised_times_are_published_once_if_they_differ_enough(end, updates):
    home = create_home_with_kept_visit()
    home.restart()
    for revised_end in (end, "9:30", end):
        home.set_candidates(f"9:00-{revised_end}")
    home.advance_to("13:00")
    assert [event["minutes"] for event in home.published] == [30, *updates]


def test_revised_times_of_logged_visit_are_published_for_one_day():
    home = EngineHarness()
    home.advance_to("10:00")
    for end in ("9:30", "9:33", "9:50", "9:30", "9:50", "9:37"):
        home.set_candidates(f"9:00-{end}")
    home.advance_to("11:00")
    assert home.event_types == ["started", "ended", "updated"]
    assert home.events[-1].visit.end == parse_time("9:37")
    home.advance_to(home.now + 24 * HOUR)
    home.set_candidates("9:00-9:55")
    home.advance_to(home.now + HOUR)
    assert len(home.event_types) == 3


def test_role_change_is_published_once_and_only_for_one_day():
    home = create_home_with_kept_visit()
    home.restart()
    override = home.override(OverrideType.NOT_THIS_VISIT)
    home.restart()
    home.advance_to("11:00")
    assert home.event_types.count("reassigned") == 1
    home.advance_to("34:00")
    home.call_editor("undo", override.id)
    assert (home.outcomes, home.event_types.count("reassigned")) == (["seen"], 1)


def test_visit_is_reassigned_to_first_event_of_empty_calendar():
    home = CalendarHarness()
    home.detect_visit("9:00-9:30")
    home.set_events("9:00-9:30")
    assert home.event_types.count("reassigned") == 1


def test_undone_cancellation_reopens_planned_visit():
    home = CalendarHarness("10:00-10:30")
    home.call_editor("undo", home.override(OverrideType.CANCELLED).id)
    home.detect_visit("10:00-10:30")
    home.advance_to("11:00")
    published = [(event["type"], event["outcome"]) for event in home.published]
    assert published == [("cancelled", "cancelled"), ("changed", "pending"), ("changed", "seen")]


def test_override_that_replaces_another_is_published_with_same_outcome():
    home = create_home_with_kept_visit()
    home.override(OverrideType.CAME)
    assert (home.published_types, home.planned_visits[0]["by_hand"]) == (["seen"], False)
    home.override(OverrideType.THIS_VISIT)
    assert home.published_types == ["seen", "changed"]
    assert home.published[-1]["previous_answer"] == "came"


def test_first_training_is_decided_without_events_but_overrides_are_published(monkeypatch):
    monkeypatch.setattr(CalendarHarness, "training_status", TrainingStatus("history"))
    home = CalendarHarness("9:00-9:30")
    home.advance_to("12:00")
    home.training_status = None
    home.set_candidates("9:00-9:30")
    home.advance_to("13:00")
    assert (home.published_types, home.outcomes) == (["no_data"], ["seen"])
    home.override(OverrideType.DID_NOT_COME)
    assert home.published_types == ["no_data", "changed"]


def test_no_data_from_retraining_period_stays():
    home = CalendarHarness("9:00-9:30")
    home.advance_to("8:20")
    home.training_status = TrainingStatus("history")
    home.advance_to("12:00")
    home.training_status = None
    home.advance_to("13:00")
    assert home.engine.queries.get_gaps(parse_time("8:30"), home.now) == []
    assert (home.published_types, home.outcomes) == (["no_data"], ["no_data"])
    home.call_editor("undo", home.override(OverrideType.CAME).id)
    assert home.outcomes == ["no_data"]


def test_dont_know_leaves_outcome_to_sensors():
    home = CalendarHarness("9:00-9:30")
    home.advance_to("10:30")
    home.override(OverrideType.DONT_KNOW)
    (planned_visit,) = home.planned_visits
    assert (planned_visit["answer"], planned_visit["by_hand"]) == ("dont_know", False)
    assert home.published_types == ["overdue", "not_seen"]
    home.override(OverrideType.CAME)
    home.override(OverrideType.DONT_KNOW)
    assert [event["outcome"] for event in home.published[2:]] == ["seen", "not_seen"]


@pytest.mark.parametrize("openings", [[], ["9:30", "9:33"]])
def test_company_after_carer_is_reassigned_only_if_door_opened(openings):
    home = CalendarHarness("9:00-9:30")
    home.arrive("9:00")
    for clock_time in openings:
        home.open_door(clock_time)
    home.leave("11:00")
    home.advance_to("11:30")
    visit = serialize_visit(home.visits[0], home.engine.queries, UTC, home.now)
    assert home.published_types == ["seen"]
    assert home.event_types.count("reassigned") == bool(openings)
    assert visit.get("other_company_since", "")[11:16] == ("09:30" if openings else "")


def test_event_about_another_day_includes_date():
    home = CalendarHarness("9:00-9:30")
    home.advance_to("25:00")
    home.override(OverrideType.CAME)
    day = datetime.fromtimestamp(home.now - DAY, UTC)
    assert home.published[-1]["message"].startswith(f"Care (Mon {day.day} {day:%b}, 09:00): Ent")
