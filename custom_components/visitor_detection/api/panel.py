"""Serve the card's JavaScript modules, load them on every page, and add the sidebar panel."""

from hashlib import sha256
from pathlib import Path

from homeassistant.components import frontend
from homeassistant.components.http.server import StaticPathConfig
from homeassistant.config_entries import SIGNAL_CONFIG_ENTRY_CHANGED
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.translation import async_get_translations
from homeassistant.setup import async_when_setup

from ..const import DOMAIN
from .websocket import async_register_commands

FRONTEND_DIRECTORY = Path(__file__).parents[1] / "frontend"
PANEL_URL_PATH = "visitor-detection"


async def async_setup_card(hass: HomeAssistant) -> None:
    async_register_commands(hass)
    async_when_setup(hass, frontend.DOMAIN, _async_register_frontend)


async def _async_register_frontend(hass: HomeAssistant, _component: str) -> None:
    # The modules import each other by relative path, so the directory's URL is the cache key.
    base_url = f"/visitor_detection/{await hass.async_add_executor_job(_hash_frontend_files)}"
    await hass.http.async_register_static_paths(
        [StaticPathConfig(base_url, str(FRONTEND_DIRECTORY))]
    )
    frontend.add_extra_js_url(hass, f"{base_url}/register.js")
    await _async_register_panel(hass, f"{base_url}/register.js")


async def _async_register_panel(hass: HomeAssistant, module_url: str) -> None:
    """Keep the panel registered while a config entry exists.

    An open page loads a new panel without a refresh, but not a new card or resource.
    """
    translations = await async_get_translations(hass, hass.config.language, "entity", [DOMAIN])
    title = translations[f"component.{DOMAIN}.entity.calendar.visits.name"]
    config = {"_panel_custom": {"name": f"{PANEL_URL_PATH}-panel", "module_url": module_url}}

    @callback
    def update_panel(*_: object) -> None:
        if not hass.config_entries.async_has_entries(DOMAIN):
            frontend.async_remove_panel(hass, PANEL_URL_PATH, warn_if_unknown=False)
        elif PANEL_URL_PATH not in hass.data.get(frontend.DATA_PANELS, {}):
            frontend.async_register_built_in_panel(
                hass,
                "custom",
                title,
                "mdi:door-open",
                frontend_url_path=PANEL_URL_PATH,
                config=config,
            )

    update_panel()
    async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, update_panel)


def _hash_frontend_files() -> str:
    contents = b"".join(path.read_bytes() for path in sorted(FRONTEND_DIRECTORY.rglob("*.js")))
    return sha256(contents).hexdigest()[:12]
