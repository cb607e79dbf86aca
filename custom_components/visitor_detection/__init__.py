"""Detects visitors to a dwelling from its motion and door sensors."""

from homeassistant.config_entries import SIGNAL_CONFIG_ENTRY_CHANGED, ConfigEntry, ConfigEntryChange
from homeassistant.const import EVENT_CORE_CONFIG_UPDATE, EVENT_HOMEASSISTANT_STOP, Platform
from homeassistant.core import (
    Event,
    EventStateChangedData,
    HomeAssistant,
    callback,
    split_entity_id,
)
from homeassistant.exceptions import ConfigEntryError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.dispatcher import async_dispatcher_connect
from homeassistant.helpers.event import (
    async_track_state_added_domain,
    async_track_state_removed_domain,
)
from homeassistant.helpers.start import async_at_started
from homeassistant.helpers.typing import ConfigType
from homeassistant.setup import async_when_setup
from homeassistant.util import dt as dt_util

from .api.conversation import CONVERSATION, async_setup_sentences
from .api.panel import async_setup_card
from .api.report import ReportView
from .const import DOMAIN
from .coordinator import VisitorConfigEntry, VisitorCoordinator
from .notices.action import async_setup_notices
from .notices.history import async_get_history
from .runtime.audit import async_track_notification_actions
from .runtime.exclusions import SIGNAL_EXCLUSIONS_CHANGED, async_retain_exclusions
from .runtime.issues import (
    STORE_ISSUES,
    async_create_issue,
    async_delete_issues,
    async_track_disabled_entries,
)
from .services import async_setup_services
from .sources.recorder import has_recorder
from .storage.blueprints import async_install_blueprints
from .storage.file import StorageLoadError
from .storage.statistics import StatisticsStore, async_migrate_count_units
from .storage.store import EntryStore

CONFIG_SCHEMA = cv.config_entry_only_config_schema(DOMAIN)

_ZONE_DOMAIN = "zone"

PLATFORMS = [
    Platform.BINARY_SENSOR,
    Platform.CALENDAR,
    Platform.EVENT,
    Platform.SENSOR,
    Platform.SWITCH,
]


async def async_setup(hass: HomeAssistant, _config: ConfigType) -> bool:
    """Register the actions, views, card, blueprints and sentences that all entries share."""
    async_track_notification_actions(hass)
    async_track_disabled_entries(hass)
    async_setup_services(hass)
    async_setup_notices(hass)
    hass.http.register_view(ReportView)
    await async_setup_card(hass)
    await async_install_blueprints(hass)
    async_when_setup(hass, CONVERSATION, async_setup_sentences)
    return True


async def async_setup_entry(hass: HomeAssistant, entry: VisitorConfigEntry) -> bool:
    """Load a dwelling's stored data, and start detection once Home Assistant has started."""
    coordinator = VisitorCoordinator(hass, entry)
    try:
        await coordinator.manager.async_load()
    except StorageLoadError as err:
        issue_id = async_create_issue(hass, entry, err.translation_key, path=err.path)
        async_delete_issues(hass, entry, STORE_ISSUES, issue_id)
        raise ConfigEntryError(
            translation_domain=DOMAIN,
            translation_key=err.translation_key,
            translation_placeholders={"path": err.path},
        ) from err
    async_delete_issues(hass, entry, STORE_ISSUES)
    entry.runtime_data = coordinator
    if has_recorder(hass):
        async_migrate_count_units(hass, entry)
    await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
    _async_add_listeners(hass, entry)
    return True


@callback
def _async_add_listeners(hass: HomeAssistant, entry: VisitorConfigEntry) -> None:
    """Connect the manager of `entry` to the changes in Home Assistant that affect it."""
    manager = entry.runtime_data.manager

    async def handle_stop(_: Event) -> None:
        await manager.async_stop()

    @callback
    def handle_registry_update(event: Event[er.EventEntityRegistryUpdatedData]) -> None:
        data = event.data
        entity_id = data["entity_id"]
        old_id = data.get("old_entity_id", entity_id) if data["action"] == "update" else entity_id
        if old_id in manager.entity_ids.values():
            manager.async_handle_source_update(old_id, entity_id)
        elif split_entity_id(entity_id)[0] == _ZONE_DOMAIN:
            manager.async_update_zone()

    @callback
    def handle_zone_change(_: Event[EventStateChangedData]) -> None:
        manager.async_update_zone()

    @callback
    def handle_entry_change(_: ConfigEntryChange, other: ConfigEntry) -> None:
        manager.async_handle_other_entry(other)

    @callback
    def handle_core_config_update(_: Event) -> None:
        if dt_util.get_default_time_zone() != manager.layout.time_zone:
            hass.config_entries.async_schedule_reload(entry.entry_id)

    for unsubscribe in (
        hass.bus.async_listen(EVENT_HOMEASSISTANT_STOP, handle_stop),
        hass.bus.async_listen(er.EVENT_ENTITY_REGISTRY_UPDATED, handle_registry_update),
        hass.bus.async_listen(EVENT_CORE_CONFIG_UPDATE, handle_core_config_update),
        async_track_state_added_domain(hass, _ZONE_DOMAIN, handle_zone_change),
        async_track_state_removed_domain(hass, _ZONE_DOMAIN, handle_zone_change),
        async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, handle_entry_change),
        async_dispatcher_connect(hass, SIGNAL_EXCLUSIONS_CHANGED, manager.async_handle_other_entry),
        # Before the start, the recorder does not respond and automations would miss events.
        async_at_started(hass, callback(lambda _: manager.async_start())),
    ):
        entry.async_on_unload(unsubscribe)


async def async_unload_entry(hass: HomeAssistant, entry: VisitorConfigEntry) -> bool:
    """Save the dwelling's state and remove its entities."""
    await entry.runtime_data.manager.async_stop()
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)


async def async_remove_entry(hass: HomeAssistant, entry: VisitorConfigEntry) -> None:
    """Delete the dwelling's files, statistics and issues."""
    await async_retain_exclusions(hass, entry)
    await EntryStore(hass, entry.entry_id).async_remove()
    await (await async_get_history(hass)).async_clear()
    if has_recorder(hass):
        StatisticsStore(hass, entry).async_clear()
    async_delete_issues(hass, entry)
