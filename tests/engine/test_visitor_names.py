"""Matching of named visits: a visit under somebody else's name matches no planned visit."""

from datetime import datetime

import pytest

from tests.engine.calendar_harness import CalendarHarness, build_event
from tests.engine.harness import parse_intervals, parse_time
from tools.simulator import Scenario, simulate
from tools.simulator.devices import add_lock
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.planned_visits.overrides import OverrideType
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.units import DAY, MINUTE

pytestmark = pytest.mark.slow

DAYTIME_EVENTS = [f"{hour}:00-{hour}:30" for hour in range(9, 19, 2)]
EVENING_EVENT = "21:00-21:30"


def log_named_visit(home, text, *names):
    reasons = tuple(Reason(ReasonCode.KNOWN_VISITOR, text=name) for name in names if name)
    ((start, end),) = parse_intervals(text)
    home.advance_to(end)
    home.candidates += (VisitCandidate(start, end, True, reasons=reasons),)
    home.advance_to(end + MINUTE)


def create_home_with_new_carer(*later_events):
    home = CalendarHarness(*DAYTIME_EVENTS, *later_events)
    for text in DAYTIME_EVENTS:
        log_named_visit(home, text, "Anna")
    for text in later_events:
        log_named_visit(home, text, "Eve")
    return home


def create_home_with_five_visits(carer, summary="Care"):
    """Return a home with five planned visits by `carer`, and one unplanned visit by Tom."""
    home = CalendarHarness(*DAYTIME_EVENTS, build_event(EVENING_EVENT, summary=summary))
    for text in DAYTIME_EVENTS:
        log_named_visit(home, text, carer)
        if text == DAYTIME_EVENTS[0]:
            log_named_visit(home, "10:05-10:25", "Tom")
    return home


@pytest.mark.parametrize(
    ("carer", "summary", "names", "outcome"),
    [
        ("Anna", "Care", ["ANNA"], "seen"),
        ("Anna", "Care", [], "seen"),
        ("Anna", "Care", ["Tom"], "somebody_else"),
        ("Anna", "Care", ["Tom", "Anna"], "seen"),
        ("Anna", "Care", ["Eve"], "somebody_else"),
        ("Anna", "Supper (Tom)", ["Tom"], "seen"),
        ("Anna", "Tomatoes", ["Tom"], "somebody_else"),
        ("", "Care", ["Tom"], "somebody_else"),
        ("", "Care", ["Eve"], "seen"),
    ],
)
def test_visit_under_another_name_does_not_match(carer, summary, names, outcome):
    home = create_home_with_five_visits(carer, summary)
    log_named_visit(home, EVENING_EVENT, *names)
    assert bool(home.engine.queries.get_matched_planned_visit(home.visits[-1])) is (
        outcome == "seen"
    )
    home.advance_to("22:30")
    assert home.outcomes == ["seen"] * 5 + [outcome]
    assert "Tom" not in home.planned_visits[-1]["message"].partition(": ")[2]


def test_override_outranks_user_name_which_outranks_device_name():
    home = create_home_with_five_visits("Anna")
    log_named_visit(home, EVENING_EVENT, "Anna")
    home.advance_to("22:30")
    home.call_editor("set_texts", home.visits[-1].id, "Tom", None)
    assert (home.published[-1]["type"], home.published[-1]["reason"]) == (
        "changed",
        "somebody_else",
    )
    assert home.event_types[-1] == "reassigned"
    home.override(OverrideType.THIS_VISIT, -1, visit_id=home.visits[-1].id)
    assert home.outcomes[-1] == "seen"


def test_new_carer_is_unsure_twice_or_until_assigned():
    home = create_home_with_new_carer("19:00-19:30", EVENING_EVENT, "23:00-23:30")
    home.advance_to("24:30")
    assert home.outcomes[5:] == ["somebody_else", "somebody_else", "seen"]
    home.override(OverrideType.THIS_VISIT, 5, visit_id=home.visits[5].id)
    assert home.outcomes[5:] == ["seen"] * 3


def test_carer_is_preferred_to_friend_with_better_times():
    home = create_home_with_five_visits("Anna")
    log_named_visit(home, EVENING_EVENT, "Tom")
    log_named_visit(home, "21:35-21:55", "Anna")
    home.advance_to("22:30")
    assert (home.outcomes[-1], home.planned_visits[-1]["minutes"]) == ("late", 20)


@pytest.mark.parametrize(("name", "outcome"), [("Anna", "late"), ("Tom", "not_seen")])
def test_friend_is_not_late_match(name, outcome):
    home = create_home_with_five_visits("Anna")
    home.advance_to("23:00")
    log_named_visit(home, "23:00-23:30", name)
    home.advance_to(parse_time("23:55"))
    assert home.outcomes[-1] == outcome


def test_real_detector_with_lock_distinguishes_friends_from_carers():
    """A planned visit without a carer is added at the time of each friend after day 6."""
    scenario = Scenario(seed=3, days=12, planned_visits=2, other_visits=1, resident="frail")
    home = add_lock(simulate(scenario), keep_contact=True)
    since = home.changes[0][0] + 6 * DAY
    missed = [
        (round(visit.start / MINUTE) * MINUTE, round(visit.end / MINUTE) * MINUTE)
        for visit in home.visits
        if visit.kind == "friend" and visit.start > since
        if not any(
            start - 60 * MINUTE < visit.start < end + 60 * MINUTE for start, end in home.plans
        )
    ]
    result = replay(home.layout, home.changes, plans=home.plans + missed)
    events = {
        datetime.fromisoformat(planned_visit["planned_start"]).timestamp(): planned_visit
        for planned_visit in result.planned_visits
    }
    assert {events[start]["reason"] for start, _ in missed} == {"somebody_else"}
    kept = [events[start] for start, _ in home.plans if start > since and start in events]
    assert sum(planned_visit["visit_id"] is not None for planned_visit in kept) >= 0.7 * len(kept)


def test_assigning_new_carer_updates_much_later_visits_at_once():
    home = create_home_with_new_carer("19:00-19:30", "26:00-26:30")
    home.advance_to("27:30")
    assert home.outcomes[5:] == ["somebody_else"] * 2
    event_count = len(home.published)
    home.override(OverrideType.THIS_VISIT, 5, visit_id=home.visits[5].id)
    events = [
        (event["type"], event["outcome"], event["estimated"])
        for event in home.published[event_count:]
    ]
    assert events == [("changed", "seen", True)] * 2
