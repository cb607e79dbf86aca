"""Resolves the zone that defines whether a tracked person is at the dwelling."""

from dataclasses import dataclass
import math
from typing import TypedDict

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import STATE_UNAVAILABLE
from homeassistant.core import HomeAssistant, callback, valid_entity_id
from homeassistant.helpers import entity_registry as er
from homeassistant.util import dt as dt_util

from ..const import CONF_ZONE, DATA_ZONE, HOME_ZONE


@dataclass(frozen=True)
class Zone:
    """The dwelling's zone, as needed to interpret current and recorded tracker states."""

    entity_ids: frozenset[str] = frozenset({HOME_ZONE})
    """Its current and former entity ids. A tracker keeps a former id until its next update."""
    created_at: float = 0.0
    """Earlier tracker states cannot list the zone. Infinite while the zone does not exist."""

    @property
    def exists(self) -> bool:
        return self.created_at < math.inf


class _ZoneRecord(TypedDict):
    """What the entry's data keeps of the zone, because the entity registry does not."""

    key: str
    entity_ids: list[str]
    """Every entity id that the zone has had. The last is the current one."""
    restored_at: float | None
    """When the zone was last recreated or enabled again. None while it is deleted or disabled."""


@callback
def async_resolve_zone(hass: HomeAssistant, entry: ConfigEntry) -> Zone:
    """Return the zone of `entry`, and record any rename or deletion in the entry's data.

    A new zone that has the entity id of the deleted one replaces it.
    """
    key = entry.options.get(CONF_ZONE, HOME_ZONE)
    if valid_entity_id(key):
        # The zone is not in the registry, so it cannot be renamed.
        exists = key == HOME_ZONE or _is_available(hass, key)
        return Zone(frozenset({key}), 0.0 if exists else math.inf)
    stored = entry.data.get(DATA_ZONE)
    if stored is None or stored["key"] != key:
        stored = _ZoneRecord(key=key, entity_ids=[], restored_at=0.0)
    registry = er.async_get(hass)
    entity_ids = stored["entity_ids"]
    entity = registry.async_get(key) or registry.async_get(entity_ids[-1] if entity_ids else key)
    if entity is not None and entity_ids[-1:] != [entity.entity_id]:
        entity_ids = [*entity_ids, entity.entity_id]
    restored_at = stored["restored_at"]
    if entity is None or entity.disabled:
        restored_at = None
    elif restored_at is None:
        restored_at = dt_util.utcnow().timestamp()
    record = _ZoneRecord(key=key, entity_ids=entity_ids, restored_at=restored_at)
    hass.config_entries.async_update_entry(entry, data={**entry.data, DATA_ZONE: record})
    # A former entity id that has a state now belongs to another zone.
    unused_ids = [entity_id for entity_id in entity_ids if hass.states.get(entity_id) is None]
    own_ids = frozenset(unused_ids + entity_ids[-1:])
    if entity is None or restored_at is None:
        return Zone(own_ids, math.inf)
    return Zone(own_ids, max(restored_at, entity.created_at.timestamp()))


def _is_available(hass: HomeAssistant, entity_id: str) -> bool:
    state = hass.states.get(entity_id)
    return state is not None and state.state != STATE_UNAVAILABLE
