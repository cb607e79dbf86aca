"""Static files and the sidebar panel, which are registered when the frontend loads."""

from homeassistant.components.frontend import DATA_EXTRA_MODULE_URL, DATA_PANELS
from homeassistant.const import EVENT_COMPONENT_LOADED
import pytest


@pytest.fixture
async def module_url(home, hass):
    # The frontend's package is not installed for these tests.
    urls = hass.data[DATA_EXTRA_MODULE_URL] = set()
    hass.bus.async_fire(EVENT_COMPONENT_LOADED, {"component": "frontend"})
    await home.block_till_done()
    (module_url,) = urls
    return module_url


async def test_card_modules_are_served(module_url, hass_client_no_auth):
    client = await hass_client_no_auth()
    assert "customCards" in await (await client.get(module_url)).text()
    assert (await client.get(module_url.replace("register.js", "vendor/lit.js"))).status == 200
    assert (await client.get(module_url.replace("register.js", "api.py"))).status == 404


async def test_panel_exists_while_entry_exists(module_url, home, hass):
    panel = hass.data[DATA_PANELS]["visitor-detection"]
    assert (panel.sidebar_title, panel.require_admin) == ("Visits", False)
    assert panel.config["_panel_custom"]["module_url"] == module_url

    await hass.config_entries.async_remove(home.entry.entry_id)
    assert "visitor-detection" not in hass.data[DATA_PANELS]
    await home.set_up("01JANOTHER")
    assert "visitor-detection" in hass.data[DATA_PANELS]
