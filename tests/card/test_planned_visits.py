"""Planned visits in the card's websocket responses."""

from datetime import date

from homeassistant.components.calendar import CalendarEvent
from homeassistant.core import Context
import pytest

from custom_components.visitor_detection.engine.detectors.base import Question
from tests.integration.calendar_harness import CalendarHarness, build_event
from tests.integration.harness import DOOR, get_timestamp

pytestmark = pytest.mark.slow


@pytest.fixture
async def planned_day(harness, fake_detector):
    """At noon, one planned visit is `seen`, one is `unsure` and two are `pending`."""
    calendar_harness = CalendarHarness(harness, fake_detector)
    calendar_harness.care_calendar.events += [
        build_event("10:30", "11:00"),
        build_event("18:00", "18:30"),
    ]
    calendar_harness.care_calendar.events.append(
        CalendarEvent(date(2026, 3, 3), date(2026, 3, 4), "Cleaner")
    )
    await calendar_harness.set_up()
    await calendar_harness.detect_visit("09:00", "09:30")
    harness.set_state(DOOR, "unavailable")
    await calendar_harness.advance_to("12:00")


async def test_uncertain_outcome_is_listed_until_answered(
    planned_day, harness, send_command, hass_admin_user
):
    (planned_visit,) = (await send_command("overview", language="de"))["unanswered"]
    assert (planned_visit["outcome"], planned_visit["reason"]) == ("unsure", "door_not_watched")
    assert "Tür" in planned_visit["doubt"]

    context = Context(user_id=hass_admin_user.id)
    call_id = planned_visit["call_id"]
    await harness.call_action("answer_call", context, call_id=call_id, answer="came", origin="card")
    assert (await send_command("overview"))["unanswered"] == []
    details = await send_command("details", call_id=call_id)
    assert (details["call"]["outcome"], details["call"]["by_hand"]) == ("seen", True)
    assert [(change["kind"], change["user"]) for change in details["corrections"]] == [
        ("came", hass_admin_user.name)
    ]
    (nearby_visit,) = details["visits"]
    (matched,) = (await send_command("details", visit_id=nearby_visit["visit_id"]))["calls"]
    assert matched["call_id"] not in (None, call_id)


async def test_days_summarizes_week(planned_day, harness, send_command):
    await harness.call_action(
        "add_visit", start=get_timestamp("23:00", -1), end=get_timestamp("01:00"), name="Son"
    )
    week = await send_command("days", first="2026-03-01", count=7)
    sunday, monday, tuesday, *_ = week["days"]
    assert [planned_visit["outcome"] for planned_visit in monday["calls"]] == [
        "seen",
        "unsure",
        "pending",
    ]
    assert week["outcomes"] == {"seen": 1, "unsure": 1, "pending": 2}
    assert [visit["name"] for visit in sunday["visits"] + monday["visits"]] == ["Son", "Son"]
    assert week["other_visits"] == 1
    assert [(day["incomplete"], day["future"]) for day in (sunday, tuesday)] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Asia/Tokyo"])
async def test_all_day_planned_visit_keeps_date_in_any_zone(planned_day, send_command, zone):
    days = (await send_command("days", first="2026-03-01", count=7, time_zone=zone))["days"]
    all_day_dates = [
        (day["date"], planned_visit["days"])
        for day in days
        for planned_visit in day["calls"]
        if planned_visit["days"]
    ]
    assert all_day_dates == [("2026-03-03", ["2026-03-03", "2026-03-03"])]


async def test_planned_visits_require_event_entity_permission(
    planned_day, harness, send_command, restrict_user
):
    planned_visit = (await send_command("day"))["calls"][0]
    restrict_user(harness.get_entity_id("visits"))

    overview = await send_command("overview")
    week = await send_command("days", first="2026-03-02", count=7)
    assert (overview["unanswered"], overview["has_calls"], week["outcomes"]) == ([], False, {})
    assert (await send_command("day"))["calls"] == []
    assert await send_command("details", call_id=planned_visit["call_id"]) == {}
    assert (await send_command("details", visit_id=planned_visit["visit_id"]))["calls"] == []


async def test_overrun_is_listed_as_unplanned_visit(planned_day, harness, send_command):
    (visit,) = await harness.get_visits()
    await harness.call_action(
        "add_visit",
        visit_id=visit["visit_id"],
        start=get_timestamp("09:00"),
        end=get_timestamp("11:50"),
    )
    (day,) = (await send_command("days", first="2026-03-02", count=1))["days"]
    assert [(interval["start"], interval["end"]) for interval in day["visits"]] == [
        (get_timestamp("09:30"), get_timestamp("11:50"))
    ]
    assert (await send_command("day"))["visits"][0]["entered"]


async def test_dont_know_closes_prompt_and_keeps_outcome(planned_day, harness, send_command):
    (planned_visit,) = (await send_command("overview"))["unanswered"]
    call_id = planned_visit["call_id"]
    await harness.call_action("answer_call", call_id=call_id, answer="dont_know")
    assert (await send_command("overview"))["unanswered"] == []
    details = (await send_command("details", call_id=call_id))["call"]
    assert details["outcome"] == "unsure"
    assert details["explanation"] in details["message"]


async def test_without_planned_visits_matched_visits_are_plain(planned_day, send_command):
    assert (await send_command("day", include_planned=False))["calls"] == []
    (day,) = (await send_command("days", first="2026-03-02", count=1, include_planned=False))[
        "days"
    ]
    assert day["calls"] == []
    assert [visit["start"] for visit in day["visits"]] == [get_timestamp("09:00")]


async def test_came_closes_question_about_its_visit(
    planned_day, harness, fake_detector, send_command
):
    interval = (get_timestamp("09:00"), get_timestamp("09:30"))
    fake_detector.questions = (Question(*interval, harness.now),)
    await harness.advance_by(minutes=2)
    assert len((await send_command("overview"))["questions"]) == 1
    call_id = (await send_command("day"))["calls"][0]["call_id"]
    await harness.call_action("answer_call", call_id=call_id, answer="came")
    overview = await send_command("overview")
    assert (overview["questions"], overview["last_answer"]["answer"]) == ([], "yes")


async def test_came_shows_same_visit_in_card_and_report(planned_day, harness, send_command):
    call_id = (await send_command("day"))["calls"][0]["call_id"]
    await harness.call_action("answer_call", call_id=call_id, answer="came")
    day = await send_command("day")
    report = await harness.call_action("get_report", start=get_timestamp("00:00"))
    (visit,) = day["visits"]
    for planned_visit in (day["calls"][0], report["calls"][0]):
        for key in ("visit_id", "start", "end"):
            assert planned_visit[key] == visit[key]
