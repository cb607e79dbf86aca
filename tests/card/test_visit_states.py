"""Ongoing, rejected and undone visits, absences and residents in the card's responses."""

from dataclasses import replace

from homeassistant.exceptions import ServiceValidationError
import pytest

from custom_components.visitor_detection.engine.detectors.base import Occupancy
from tests.integration.harness import format_local_time, get_timestamp


async def test_visit_rejected_while_ongoing_stops_counting(home, fake_detector, send_command):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_to(get_timestamp("08:21"))
    (visit,) = await home.get_visits()
    await home.call_action("reject_visit", visit_id=visit["visit_id"])
    (rejected,) = (await send_command("day"))["rejected"]
    await home.advance_by(minutes=30)
    assert (await send_command("day"))["rejected"] == [rejected]
    assert (rejected["duration"], rejected["undone"]) == (20 * 60, False)


async def test_undone_addition_is_listed_and_restorable(home, send_command):
    visit = await home.call_action(
        "add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30"), name="Nurse"
    )
    visit_id = visit["visit_id"]
    addition = (await send_command("details", visit_id=visit_id))["corrections"][0]
    await home.call_action("undo_correction", correction_id=addition["correction_id"])
    (listed,) = (await send_command("day"))["rejected"]
    assert (listed["undone"], listed["name"]) == (True, "Nurse")
    assert (await send_command("details", visit_id=visit_id))["visit"] == listed
    await home.call_action("restore_visit", visit_id=visit_id)
    assert await home.get_visits() == [visit]


async def test_add_visit_without_end_moves_ongoing_start(home):
    with pytest.raises(ServiceValidationError, match="Give an end"):
        await home.call_action("add_visit", start=get_timestamp("07:40"))
    await home.call_action("someone_is_here")
    (visit,) = await home.get_visits()
    moved = await home.call_action(
        "add_visit", visit_id=visit["visit_id"], start=get_timestamp("07:40")
    )
    assert (moved["start"], moved["end"]) == (format_local_time(get_timestamp("07:40")), None)
    assert home.get_state("visitor_present") == "on"


async def test_overview_lists_residents_and_readable_phones(harness, send_command, restrict_user):
    harness.set_state("person.ann", "home", friendly_name="Ann")
    harness.set_state("person.bob", "not_home", friendly_name="Bob")
    harness.set_state("person.cy", "unknown", friendly_name="Cy")
    await harness.set_up(residents=3, person=["person.ann", "person.bob", "person.cy"])
    await harness.advance_by(minutes=3)
    overview = await send_command("overview")
    assert (overview["resident_count"], overview["no_quality_reason"]) == (3, "residents")
    assert {phone["name"]: phone["location"] for phone in overview["phones"]} == {
        "Ann": "home",
        "Bob": "away",
        "Cy": "unknown",
    }
    restrict_user(harness.get_entity_id("visits"))
    assert (await send_command("overview"))["phones"] == []


@pytest.mark.parametrize(("method", "expected"), [("auto", "history"), ("entropy", "method")])
async def test_overview_explains_missing_quality(harness, send_command, method, expected):
    await harness.set_up(method=method)
    assert (await send_command("overview"))["no_quality_reason"] == expected


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [26, 27, 86])
async def test_total_hours_truncate_to_visit_minutes(home, minutes):
    start = get_timestamp("05:00")
    await home.call_action("add_visit", start=start, end=start + 60 * minutes)
    assert int(round(60 * float(home.get_state("company_today")), 6)) == minutes


async def test_absence_does_not_continue_through_unprocessed_time(
    home, fake_detector, send_command
):
    process_frame = fake_detector.process_frame
    fake_detector.process_frame = lambda frame: replace(
        process_frame(frame), occupancy=Occupancy.EMPTY
    )
    await home.advance_by(minutes=10)
    assert (await send_command("overview"))["out_since"] is not None
    home.entry.runtime_data.manager.catching_up = True
    home.set_time(home.now + 10 * 60)
    assert (await send_command("overview"))["out_since"] is None
