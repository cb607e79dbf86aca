"""Read and control permissions, shared by the actions, the card and the report.

A user may read the visit log if they may read the Visits calendar. Data that reveals another
entity's states, or names a room, also requires read access to that entity or to the room's sensors.
The log does not record which phone, tag or lock supplied a name, so those names require read access
to every entity that could have.
"""

from dataclasses import dataclass, replace
from typing import Any

from homeassistant.auth.models import User
from homeassistant.auth.permissions.const import POLICY_READ
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er

from .config.options import read_entity_ids, read_layout
from .const import CONF_MEASURE, CONF_NAME_SOURCES, DOMAIN
from .engine.detectors.baselines.hourly_measures import Measure

_ENTROPY_SENSORS = {
    Measure.SHEN: "shannon_entropy",
    Measure.PEREN: "permutation_entropy",
    Measure.MPE: "multiscale_entropy",
}


@dataclass(frozen=True)
class ReadPermissions:
    """The data that a user may read in addition to the visit log. The default is none."""

    rooms: frozenset[str] = frozenset()
    all_rooms: bool = False
    doors: bool = False
    """Door contacts and locks."""
    resident_locations: bool = False
    """The locations of all residents."""
    device_names: bool = False
    """Names from a known visitor's phone or tag or from a lock, and the reasons that cite them."""
    doorbells: bool = False
    counters: bool = False
    occupancy: bool = False
    planned_visits: bool = False
    entropy: bool = False
    quality: bool = False

    @property
    def absences(self) -> bool:
        return self.occupancy and self.doors


ALL_PERMISSIONS = ReadPermissions(
    all_rooms=True,
    doors=True,
    resident_locations=True,
    device_names=True,
    doorbells=True,
    counters=True,
    occupancy=True,
    planned_visits=True,
    entropy=True,
    quality=True,
)
ENTITY_STATE_PERMISSIONS = replace(ALL_PERMISSIONS, device_names=False, doors=False)
"""Permissions for entity states, which all users share and the recorder keeps."""


@callback
def async_get_calendar_entity_id(hass: HomeAssistant, entry: ConfigEntry) -> str | None:
    """Return the entity id of the Visits calendar of `entry`, if it is registered."""
    unique_id = f"{entry.entry_id}_visits"
    return er.async_get(hass).async_get_entity_id(Platform.CALENDAR, DOMAIN, unique_id)


@callback
def async_has_permission(hass: HomeAssistant, user: User, entry: ConfigEntry, policy: str) -> bool:
    """Return whether `user` has `policy` for the Visits calendar, or else is an administrator."""
    calendar = async_get_calendar_entity_id(hass, entry)
    return user.permissions.check_entity(calendar, policy) if calendar else user.is_admin


@callback
def async_get_read_permissions(
    hass: HomeAssistant, user: User | None, entry: ConfigEntry
) -> ReadPermissions:
    """Return what `user` may read of `entry`. Automations, whose `user` is None, may read all."""
    if user is None:
        return ALL_PERMISSIONS

    def filter_readable(entity_ids: dict[Any, str]) -> set[str]:
        check = user.permissions.check_entity
        return {key for key, entity_id in entity_ids.items() if check(entity_id, POLICY_READ)}

    entities = er.async_entries_for_config_entry(er.async_get(hass), entry.entry_id)
    own_entities = filter_readable(
        {entity.translation_key: entity.entity_id for entity in entities}
    )
    layout = read_layout(entry.options)
    name_sources = entry.options.get(CONF_NAME_SOURCES, {})
    sources = filter_readable(name_sources | read_entity_ids(hass, entry.options))
    rooms = frozenset(room.name for room in layout.rooms if sources.issuperset(room.sensors))
    measure = Measure(entry.options.get(CONF_MEASURE, Measure.MPE))
    return ReadPermissions(
        rooms=rooms,
        all_rooms=len(rooms) == len(layout.rooms),
        doors=sources.issuperset(layout.doors),
        resident_locations=sources.issuperset(layout.persons),
        device_names=sources.issuperset(
            (*name_sources, *layout.locks, *(guest.key for guest in layout.known_visitors))
        ),
        doorbells=sources.issuperset(layout.doorbells),
        counters=sources.issuperset(layout.counters),
        occupancy="occupancy" in own_entities,
        planned_visits="planned_visit" in own_entities,
        entropy=own_entities >= {_ENTROPY_SENSORS[measure], "threshold"},
        quality="sensor_quality" in own_entities,
    )
