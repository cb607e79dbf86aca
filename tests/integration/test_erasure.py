"""`forget` leaves the history and the logbook of other times unchanged."""

from homeassistant.components.recorder import get_instance, history
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import CLIENT_ID, mock_component
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from .harness import SENSORS, format_local_time, get_timestamp

pytestmark = pytest.mark.slow


@pytest.fixture
def harness(recorder, harness):
    return harness


@pytest.fixture
async def read_logbook(hass, hass_client, hass_admin_user):
    mock_component(hass, "frontend")
    await async_setup_component(hass, "logbook", {})

    async def read(home, key, start):
        """Return the entries of an entity from `start` on, as states or event types."""
        await async_wait_recording_done(hass)
        # The default access token expires when the test advances the clock.
        refresh_token = await hass.auth.async_create_refresh_token(hass_admin_user, CLIENT_ID)
        client = await hass_client(hass.auth.async_create_access_token(refresh_token))
        response = await client.get(f"/api/logbook/{format_local_time(start)}")
        return [
            entry.get("attributes", {}).get("event_type", entry["state"])
            for entry in await response.json()
            if entry.get("entity_id") == home.get_entity_id(key)
        ]

    return read


async def read_history(home, key, start):
    """Return the `(state, time)` rows of an entity, beginning with its state at `start`."""
    await async_wait_recording_done(home.hass)
    entity_id = home.get_entity_id(key)
    states = await get_instance(home.hass).async_add_executor_job(
        history.get_significant_states,
        home.hass,
        dt_util.utc_from_timestamp(start),
        dt_util.utcnow(),
        [entity_id],
    )
    return [(state.state, state.last_updated_timestamp) for state in states[entity_id]]


async def detect_visit(home, fake_detector, start, end):
    """Let the detector report a visit, and its end five minutes late."""
    await home.advance_to(get_timestamp(start), step=600)
    fake_detector.since = get_timestamp(start)
    fake_detector.set_candidates((get_timestamp(start), None))
    await home.advance_to(get_timestamp(end) + 300)
    fake_detector.set_candidates((get_timestamp(start), get_timestamp(end)))
    await home.advance_by(minutes=2)


@pytest.mark.parametrize("erased_first", [True, False])
async def test_next_visit_stays_in_logbook(home, fake_detector, read_logbook, erased_first):
    await detect_visit(home, fake_detector, "08:10", "08:30")
    if erased_first:
        await home.call_action("forget", start=get_timestamp("08:00"), end=home.now + 60)
    await detect_visit(home, fake_detector, "11:00", "11:20")
    if not erased_first:
        await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("08:45"))
    assert await read_logbook(home, "visitor_present", get_timestamp("10:00")) == ["on", "off"]
    assert await read_logbook(home, "visit", get_timestamp("10:00")) == [
        "visit_started",
        "visit_ended",
    ]


async def test_next_outcome_stays_in_logbook(calendar_harness, harness, read_logbook):
    await calendar_harness.detect_visit("08:10", "08:30")
    await calendar_harness.advance_to("08:40")
    await harness.call_action("forget", start=get_timestamp("08:00"), end=harness.now + 60)
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.advance_to("10:30")
    expected = [
        event_type.removeprefix("planned_visit_")
        for event_type in harness.event_types
        if event_type.startswith("planned_visit_")
    ]
    assert "seen" in expected
    assert await read_logbook(harness, "planned_visit", get_timestamp("08:45")) == expected


async def test_visit_in_next_hour_keeps_its_history(home, fake_detector):
    await detect_visit(home, fake_detector, "08:10", "08:30")
    await detect_visit(home, fake_detector, "09:00", "09:20")
    await home.advance_to(get_timestamp("12:00"), step=1800)
    keys = ("visitor_present", "occupancy", "probability", "visits_today", "status")
    expected = {key: await read_history(home, key, get_timestamp("08:50")) for key in keys}
    events = (await read_history(home, "visit", get_timestamp("08:50")))[1:]
    await home.call_action("forget", start=get_timestamp("08:15"), end=get_timestamp("08:20"))
    assert {key: await read_history(home, key, get_timestamp("08:50")) for key in keys} == expected
    assert (await read_history(home, "visit", get_timestamp("08:50")))[1:] == events
    # The detector showed the erased visit for five minutes after its end.
    occupancy = await read_history(home, "occupancy", get_timestamp("08:11"))
    assert [state for state, _ in occupancy] == ["unknown", "alone", "company", "alone"]
    assert occupancy[2][1] >= get_timestamp("09:00")


async def test_entropy_of_erased_hour_is_erased_from_next(home):
    while home.now < get_timestamp("12:10"):
        home.pulse_sensors(*SENSORS[: int(home.now // 3600) % 3 + 1])
        await home.advance_by(minutes=9)
    expected = await read_history(home, "shannon_entropy", get_timestamp("11:02"))
    assert (await read_history(home, "shannon_entropy", get_timestamp("10:30")))[0][0] != "unknown"
    await home.call_action("forget", start=get_timestamp("09:15"), end=get_timestamp("09:20"))
    assert (await read_history(home, "shannon_entropy", get_timestamp("10:30")))[0][0] == "unknown"
    assert await read_history(home, "shannon_entropy", get_timestamp("11:02")) == expected
