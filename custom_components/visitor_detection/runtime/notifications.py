"""Fires an entry's events on its event entities and on the event bus."""

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import ATTR_DEVICE_ID, ATTR_ENTITY_ID, CONF_TYPE, Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.dispatcher import async_dispatcher_send
from homeassistant.util.signal_type import SignalType, SignalTypeFormat

from ..const import DOMAIN, EVENT, PLANNED_VISIT_EVENT_PREFIX
from ..engine.events import OutboxEvent
from ..engine.presence.models import PresenceEvent
from ..engine.units import JsonObject

SIGNAL_EVENT: SignalTypeFormat[str, dict[str, object]] = SignalTypeFormat(f"{DOMAIN}_{{}}")
"""Formatted with the unique id of an event entity."""
SIGNAL_PRESENCE: SignalType[ConfigEntry, PresenceEvent] = SignalType(f"{DOMAIN}_presence")


@callback
def async_fire_event(
    hass: HomeAssistant,
    entry: ConfigEntry,
    event: OutboxEvent,
    bus_data: JsonObject,
    entity_data: JsonObject,
) -> None:
    """Fire `event` with `entity_data` on its entity, and with `bus_data` on the bus.

    Only automations and administrators can listen to the bus, so `bus_data` can be unrestricted.
    """
    key = "visit" if event.planned_visit is None else "planned_visit"
    prefix = "" if event.planned_visit is None else PLANNED_VISIT_EVENT_PREFIX
    unique_id = f"{entry.entry_id}_{key}"
    async_dispatcher_send(hass, SIGNAL_EVENT.format(unique_id), event.event_type.value, entity_data)
    registry = er.async_get(hass)
    entity_id = registry.async_get_entity_id(Platform.EVENT, DOMAIN, unique_id)
    entity = registry.async_get(entity_id) if entity_id else None
    hass.bus.async_fire(
        EVENT,
        {
            CONF_TYPE: prefix + event.event_type.value,
            ATTR_DEVICE_ID: entity.device_id if entity else None,
            ATTR_ENTITY_ID: entity_id,
            **bus_data,
        },
    )
