"""Websocket subscriptions follow the dwelling's data and the user's permissions."""

import logging
from unittest.mock import patch

from homeassistant.components.websocket_api.connection import ActiveConnection
from homeassistant.util.json import json_loads
import pytest

from tests.integration.harness import KITCHEN, get_timestamp

SERIALIZE_OVERVIEW = "custom_components.visitor_detection.api.websocket.serialize_overview"


@pytest.fixture
async def subscribe_command(home, hass, hass_admin_user):
    """Subscribe, and return a function that returns the responses since its previous call.

    The connection has no socket, because a socket's heartbeat times out when the clock jumps.
    """
    sent = []
    logger = logging.getLogger(__name__)
    connection = ActiveConnection(logger, hass, sent.append, hass_admin_user, None, None)

    async def get_responses():
        await home.block_till_done()
        messages = [json_loads(message) for message in sent]
        sent.clear()
        assert all(message.get("success", True) for message in messages)
        return [message["event"] for message in messages if message["type"] == "event"]

    async def subscribe(command, **fields):
        message = {"type": f"visitor_detection/{command}", "device_id": home.device_id, **fields}
        connection.async_handle({"id": 1, "subscribe": True, **message})
        return get_responses

    get_responses.close = connection.async_handle_close
    yield subscribe
    connection.async_handle_close()


async def test_corrections_and_room_activity_are_sent(home, subscribe_command):
    get_today = await subscribe_command("day")
    assert (await get_today())[-1]["visits"] == []

    await home.call_action(
        "add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30"), name="Nurse"
    )
    assert [visit["name"] for visit in (await get_today())[-1]["visits"]] == ["Nurse"]

    home.pulse_sensors(KITCHEN)
    await home.advance_by(minutes=2)
    assert [room["name"] for room in (await get_today())[-1]["rooms"] if room["activity"]] == [
        "Kitchen"
    ]


async def test_unchanged_response_is_not_resent(home, subscribe_command):
    get_last_week = await subscribe_command("day", date="2026-02-23")
    assert len(await get_last_week()) == 1
    await home.call_action("add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30"))
    await home.advance_by(minutes=2)
    assert await get_last_week() == []


async def test_subscription_survives_reload(home, subscribe_command):
    get_overview = await subscribe_command("overview")
    await home.unload_entry()
    assert (await get_overview())[-1] == {"error": "not_found"}
    await home.load_entry()
    await get_overview()
    await home.set_paused()
    assert (await get_overview())[-1]["status"] == "paused"


async def test_revoked_permission_stops_updates(home, subscribe_command, restrict_user):
    get_today = await subscribe_command("day")
    await get_today()
    restrict_user(KITCHEN)
    await home.call_action("add_visit", start=get_timestamp("07:00"), end=get_timestamp("07:30"))
    assert await get_today() == [{"error": "unauthorized"}]
    await home.call_action("someone_is_here")
    await home.advance_by(minutes=2)
    assert await get_today() == []


async def test_subscription_ends_with_connection(home, subscribe_command):
    get_overview = await subscribe_command("overview")
    await get_overview()
    get_overview.close()
    with patch(SERIALIZE_OVERVIEW) as serialize:
        await home.set_paused()
        await home.restart()
        await home.advance_by(minutes=2)
    serialize.assert_not_called()


async def test_failure_sends_error_until_recovery(home, subscribe_command, caplog):
    get_overview = await subscribe_command("overview")
    await get_overview()
    with patch(SERIALIZE_OVERVIEW, side_effect=ValueError("at 08:00")):
        await home.advance_by(minutes=3)
        assert await get_overview() == [{"error": "failed"}]
    assert caplog.text.count("failed with ValueError") == 1
    assert "at 08:00" not in caplog.text
    await home.advance_by(minutes=2)
    assert (await get_overview())[-1]["status"] == "watching"
