"""Names from a known visitor's phone, in the card and in the report."""

from homeassistant.core import Context
import pytest

from custom_components.visitor_detection.engine.reasons import Reason, ReasonCode
from tests.integration.calendar_harness import CalendarHarness
from tests.integration.harness import get_timestamp

PHONE = "device_tracker.nurse"
TODAY = {"start": "2026-03-02", "end": "2026-03-03"}
EXPECTED_NOTE = "Recognised as Nurse by a phone, a tag or a lock."


@pytest.fixture
async def named_visits_home(harness, fake_detector):
    """Two visits that the nurse's phone named: one planned and one unplanned."""
    calendar_harness = CalendarHarness(harness, fake_detector)
    harness.set_state(PHONE, "not_home")
    await calendar_harness.set_up(guests=[PHONE])
    await calendar_harness.advance_to("09:31")
    visits = [
        (get_timestamp("09:00"), get_timestamp("09:30")),
        (get_timestamp("11:00"), get_timestamp("11:20")),
    ]
    reasons = (Reason(ReasonCode.KNOWN_VISITOR, text="Nurse"),)
    fake_detector.set_candidates(visits[0], reasons=reasons)
    await calendar_harness.advance_to("11:21")
    fake_detector.set_candidates(*visits, reasons=reasons)
    await calendar_harness.advance_to("11:40")
    return harness


@pytest.fixture
def download_report(named_visits_home, hass, hass_client, hass_admin_user):
    async def download_report(kind):
        token = await hass.auth.async_create_refresh_token(hass_admin_user, "http://card/")
        client = await hass_client(hass.auth.async_create_access_token(token))
        path = f"/api/visitor_detection/report/{named_visits_home.device_id}.{kind}"
        response = await client.get(path, params=TODAY, raise_for_status=True)
        return await response.text()

    return download_report


async def get_week_visit_names(send_command):
    (day,) = (await send_command("days", first="2026-03-02", count=1))["days"]
    return [visit["name"] for visit in day["visits"]]


async def test_device_name_is_not_attributed_to_user(
    named_visits_home, send_command, download_report
):
    assert await get_week_visit_names(send_command) == ["Nurse"]
    visits = (await send_command("day"))["visits"]
    assert [(visit["name"], visit["named_by_hand"]) for visit in visits] == [("Nurse", False)] * 2
    report = await named_visits_home.call_action("get_report", **TODAY)
    (planned_visit,) = report["calls"]
    (other,) = report["other_visits"]
    assert (planned_visit["recognised"], planned_visit["by_hand"], planned_visit["changes"]) == (
        "Nurse",
        False,
        [],
    )
    assert (other["recognised"], other["by_hand"], other["name"]) == ("Nurse", False, None)
    assert [(await download_report(kind)).count(EXPECTED_NOTE) for kind in ("html", "csv")] == [
        2,
        2,
    ]


async def test_user_name_replaces_device_name_but_note_does_not(named_visits_home, send_command):
    async def get_names():
        details = (await send_command("details", visit_id=visit_id))["visit"]
        (reported,) = (await named_visits_home.call_action("get_report", **TODAY))["other_visits"]
        return details["name"], details["named_by_hand"], reported["name"], reported["recognised"]

    visit_id = (await named_visits_home.get_visits())[1]["visit_id"]
    await named_visits_home.call_action("name_visit", visit_id=visit_id, note="Brought soup")
    assert await get_names() == ("Nurse", False, None, "Nurse")
    await named_visits_home.call_action("name_visit", visit_id=visit_id, name="Ida")
    assert await get_names() == ("Ida", True, "Ida", None)


async def test_device_name_requires_tracker_permission(
    named_visits_home, send_command, download_report, restrict_user, hass_admin_user
):
    restrict_user(
        named_visits_home.get_entity_id("visits"), named_visits_home.get_entity_id("planned_visit")
    )
    assert await get_week_visit_names(send_command) == [""]
    report = await named_visits_home.call_action(
        "get_report", Context(user_id=hass_admin_user.id), **TODAY
    )
    assert (len(report["calls"]), len(report["other_visits"])) == (1, 1)
    assert "Nurse" not in f"{report} {await download_report('html')} {await download_report('csv')}"
