"""Fixtures for the card's websocket commands."""

import pytest


@pytest.fixture
def open_command(harness, hass, hass_ws_client, hass_admin_user):
    """Send a command as the admin, with a new token because tokens expire after 30 minutes."""

    async def open_command(command, **fields):
        refresh_token = await hass.auth.async_create_refresh_token(hass_admin_user, "http://card/")
        client = await hass_ws_client(hass, hass.auth.async_create_access_token(refresh_token))
        await client.send_json_auto_id(
            {"type": f"visitor_detection/{command}", "device_id": harness.device_id} | fields
        )
        return client

    return open_command


@pytest.fixture
def send_command(open_command):
    """Send a command, and return its result or its error code."""

    async def send_command(command, **fields):
        client = await open_command(command, **fields)
        response = await client.receive_json()
        await client.close()
        return response["result"] if response["success"] else response["error"]["code"]

    return send_command


@pytest.fixture
def restrict_user(hass_admin_user):
    """Limit the admin user's permissions to the given entities."""

    def restrict_user(*entity_ids, policy=True):
        hass_admin_user.groups = []
        hass_admin_user.mock_policy({"entities": {"entity_ids": dict.fromkeys(entity_ids, policy)}})

    return restrict_user
