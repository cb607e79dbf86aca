"""The actions for corrections and erasure, the pause switch, and their permissions."""

import json

from homeassistant.core import Context
from homeassistant.exceptions import (
    HomeAssistantError,
    ServiceValidationError,
    Unauthorized,
    UnknownUser,
)
import pytest
from pytest_homeassistant_custom_component.common import MockUser

from custom_components.visitor_detection.engine.detectors.base import Labels, TrainingStatus

from .harness import DOOR, HALL, KITCHEN, format_local_time, get_timestamp


@pytest.fixture
async def visit_id(home, fake_detector):
    """Log a detected visit from 08:10 to 08:30, and advance to 09:01."""
    await home.advance_to(get_timestamp("08:10"))
    home.pulse_sensors(DOOR, HALL)
    await home.advance_to(get_timestamp("09:00"))
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:30")))
    await home.advance_by(minutes=1)
    return home.events[0]["visit_id"]


@pytest.mark.slow
async def test_confirmed_visit_survives_detector_and_relearn(home, fake_detector, visit_id):
    await home.call_action("confirm_visit", visit_id=visit_id)
    assert fake_detector.labels == Labels(
        visitor=((get_timestamp("08:10"), get_timestamp("08:30")),)
    )
    fake_detector.set_candidates()
    await home.call_action("relearn")
    await home.advance_by(minutes=5)
    assert [(visit["visit_id"], visit["source"]) for visit in await home.get_visits()] == [
        (visit_id, "confirmed")
    ]
    assert home.get_state("visitor_present") == "off"


@pytest.mark.slow
async def test_rejected_visit_is_not_detected_again(home, fake_detector, visit_id):
    assert home.get_state("visits_today") == "1"
    await home.call_action("reject_visit", visit_id=visit_id)
    assert home.event_types[-1] == "visit_retracted"
    assert fake_detector.labels == Labels(alone=((get_timestamp("08:10"), get_timestamp("08:30")),))
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:31")))
    await home.advance_by(minutes=5)
    assert await home.get_visits() == []
    assert home.get_state("last_visit") == "unknown"


@pytest.mark.slow
async def test_add_visit_adds_and_retimes(home, visit_id):
    added = await home.call_action("add_visit", start="2026-03-02 06:00", end="2026-03-02 06:30")
    assert (added["start"], added["source"]) == (format_local_time(get_timestamp("06:00")), "added")
    await home.call_action(
        "add_visit", visit_id=visit_id, start=get_timestamp("08:00"), end=get_timestamp("09:00")
    )
    assert [visit["duration"] for visit in await home.get_visits()] == [1800, 3600]
    assert home.get_state("company_today") == "1.5"
    assert len(home.events) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "data", "translation_key"),
    [
        ("confirm_visit", {"visit_id": "none"}, "unknown_visit"),
        ("add_visit", {"start": "2026-03-01 10:00", "end": "2026-03-01 09:00"}, "end_before_start"),
        ("add_visit", {"start": "2026-03-01 10:00", "end": "9999-12-31 23:00"}, "in_the_future"),
        ("add_visit", {"start": "0001-01-01 00:00", "end": "2026-01-01 09:00"}, "too_long"),
        (
            "add_visit",
            {"start": "2026-03-02 06:10", "end": "2026-03-02 07:00"},
            "overlaps_correction",
        ),
        ("forget", {"start": "2030-01-01 10:00", "end": "2030-01-02 10:00"}, "in_the_future"),
        ("alone_now", {"device_id": "none"}, "service_device_not_found"),
    ],
)
async def test_invalid_input_raises_translated_error_and_keeps_log(
    home, action, data, translation_key
):
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30"))
    before = await home.get_log()
    with pytest.raises(ServiceValidationError) as exc_info:
        await home.call_action(action, **data)
    assert exc_info.value.translation_key == translation_key
    assert await home.get_log() == before


@pytest.mark.slow
async def test_someone_is_here_lasts_until_door_opens(home, fake_detector):
    fake_detector.training_status = TrainingStatus("diary")
    await home.call_action("someone_is_here")
    assert (home.get_state("visitor_present"), home.get_state("probability")) == ("on", "100")
    await home.advance_to(get_timestamp("08:40"))
    home.pulse_sensors(DOOR)
    await home.advance_by(minutes=10)
    assert home.event_types == ["visit_started", "visit_ended"]
    assert home.events[1]["end"] == format_local_time(get_timestamp("08:40"))
    assert fake_detector.labels.visitor[0][1] == get_timestamp("08:40")


@pytest.mark.slow
async def test_alone_now_overrides_detector_until_next_visit(home, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=10)
    await home.call_action("alone_now")
    await home.advance_by(minutes=30)
    assert (home.get_state("visitor_present"), home.get_state("occupancy")) == ("off", "alone")
    home.pulse_sensors(DOOR)
    await home.advance_by(minutes=15)
    assert home.event_types == ["visit_started", "visit_ended"]
    await home.advance_by(minutes=10)
    assert home.get_state("visitor_present") == "on"


@pytest.mark.slow
async def test_pause_stores_no_activity(home, fake_detector, hass_storage):
    await home.call_action("someone_is_here")
    await home.set_paused()
    assert home.event_types == ["visit_started", "visit_ended"]
    with pytest.raises(ServiceValidationError, match="paused"):
        await home.call_action("someone_is_here")
    await home.advance_to(get_timestamp("08:20"))
    home.pulse_sensors(DOOR, HALL)
    await home.restart(minutes=1)
    home.set_state(KITCHEN, "on")
    await home.advance_by(days=2, step=7200)
    assert (home.get_state("pause"), home.get_state("status")) == ("on", "paused")
    assert home.get_state("visitor_present") == "unknown"
    await home.set_paused(False)
    await home.advance_by(minutes=3)
    await home.unload_entry()

    assert not any(frame.edges or frame.openings for frame in fake_detector.frames)
    assert str(int(get_timestamp("08:20"))) not in json.dumps(hass_storage)
    await home.load_entry()
    assert home.get_state("status") == "watching"
    assert len(await home.get_visits()) == 1


async def test_forget_erases_period(home, fake_detector, visit_id, hass_storage):
    kept = await home.call_action(
        "add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30")
    )
    await home.call_action("forget", start=get_timestamp("08:05"), end=get_timestamp("08:15"))
    assert visit_id not in json.dumps(hass_storage)
    assert str(int(get_timestamp("08:10"))) not in json.dumps(hass_storage)
    assert home.get_state("visit") == "unknown"
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:31")))
    await home.advance_by(minutes=5)
    log = await home.get_log()
    assert (log["visits"], log["door_openings"]) == ([kept], [])
    assert log["gaps"][-1] == {
        "start": format_local_time(get_timestamp("08:05")),
        "end": format_local_time(get_timestamp("08:30")),
    }


async def test_forget_retracts_ongoing_visit(home):
    await home.call_action("someone_is_here")
    await home.advance_by(minutes=5)
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("23:00"))
    assert home.event_types == ["visit_started", "visit_retracted"]
    await home.advance_by(minutes=3)
    assert home.get_state("status") == "watching"


async def test_forget_raises_if_disk_write_fails(home, visit_id, full_disk):
    with full_disk(), pytest.raises(HomeAssistantError, match="could not yet be erased"):
        await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("09:00"))


async def test_device_is_accepted_as_target(home, hass):
    target = {"device_id": [home.device_id]}
    await hass.services.async_call("visitor_detection", "someone_is_here", {}, True, target=target)
    assert home.get_state("visitor_present") == "on"


def create_user_context(hass, policy):
    user = MockUser().add_to_hass(hass)
    user.mock_policy({"entities": policy})
    return Context(user_id=user.id)


async def test_actions_enforce_permissions(home, hass, visit_id, hass_admin_user):
    unauthorized = create_user_context(hass, {"entity_ids": {HALL: True}})
    read_only = create_user_context(
        hass, {"entity_ids": {home.get_entity_id("visits"): {"read": True}}}
    )
    non_admin = create_user_context(hass, True)
    period = {"start": get_timestamp("07:00"), "end": get_timestamp("07:30")}

    for context, action, data in [
        (unauthorized, "get_visits", {}),
        (read_only, "reject_visit", {"visit_id": visit_id}),
        (read_only, "someone_is_here", {}),
        (non_admin, "forget", period),
        (non_admin, "relearn", {}),
    ]:
        with pytest.raises(Unauthorized):
            await home.call_action(action, context, **data)
    with pytest.raises(UnknownUser):
        await home.call_action("get_visits", Context(user_id="gone"))

    log = await home.call_action("get_visits", read_only)
    assert (len(log["visits"]), log["door_openings"]) == (1, None)
    await home.call_action("confirm_visit", non_admin, visit_id=visit_id)
    await home.call_action("forget", Context(user_id=hass_admin_user.id), **period)
