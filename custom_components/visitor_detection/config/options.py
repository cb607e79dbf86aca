"""Converts a config entry's options to the engine's configuration.

The options identify each source by a key: its registry id, which is stable across renames, or its
entity id if it is not registered.
"""

from collections.abc import Mapping
from typing import Any

from homeassistant.const import CONF_CODE, CONF_METHOD, CONF_NAME, CONF_SENSORS
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import entity_registry as er
from homeassistant.util import dt as dt_util

from ..const import (
    CONF_COUNTERS,
    CONF_DOORBELLS,
    CONF_DOORS,
    CONF_ENTITY_IDS,
    CONF_GRACE,
    CONF_GUESTS,
    CONF_IGNORE,
    CONF_MEASURE,
    CONF_MINIMUM_LENGTH,
    CONF_MINIMUM_SHARE,
    CONF_PERSON,
    CONF_PLANS,
    CONF_RESIDENTS,
    CONF_RESIDENTS_CONFIRMED,
    CONF_ROOMS,
    CONF_SENSITIVITY,
    CONF_ZONE,
    HOME_ZONE,
    METHOD_ENTROPY,
)
from ..engine.config import KnownVisitorSource, Layout, Room
from ..engine.detectors import DetectionSettings, Method
from ..engine.detectors.base import Sensitivity
from ..engine.planned_visits.models import Tolerances
from ..engine.units import MINUTE

type Options = Mapping[str, Any]

DEFAULT_TOLERANCES = {
    CONF_GRACE: round(Tolerances().grace_period / MINUTE),
    CONF_MINIMUM_LENGTH: round(Tolerances().minimum_length / MINUTE),
    CONF_MINIMUM_SHARE: round(Tolerances().minimum_share * 100),
}


def read_layout(options: Options, guest_names: Mapping[str, str] | None = None) -> Layout:
    """Return the dwelling's layout. `guest_names` maps known visitors' keys to display names."""
    doors = tuple(options.get(CONF_DOORS, ()))
    stored_entity_ids = options.get(CONF_ENTITY_IDS, {})
    names = guest_names or {}
    return Layout(
        rooms=tuple(
            Room(room[CONF_NAME], room[CONF_CODE], tuple(room[CONF_SENSORS]))
            for room in options.get(CONF_ROOMS, ())
        ),
        doors=doors,
        time_zone=dt_util.get_default_time_zone(),
        ignore_sources=tuple(options.get(CONF_IGNORE, ())),
        persons=tuple(cv.ensure_list(options.get(CONF_PERSON))),
        resident_count=options.get(CONF_RESIDENTS, 1),
        locks=tuple(key for key in doors if stored_entity_ids.get(key, key).startswith("lock.")),
        doorbells=tuple(options.get(CONF_DOORBELLS, ())),
        counters=tuple(options.get(CONF_COUNTERS, ())),
        known_visitors=tuple(
            KnownVisitorSource(key, names.get(key, "")) for key in options.get(CONF_GUESTS, ())
        ),
    )


def read_guest_names(hass: HomeAssistant, options: Options) -> dict[str, str]:
    """Return the display name of each known visitor's source by key."""
    entity_ids = read_entity_ids(hass, options)
    return {key: get_entity_name(hass, entity_ids[key]) for key in options.get(CONF_GUESTS, ())}


def get_entity_name(hass: HomeAssistant, entity_id: str) -> str:
    """Return the display name of `entity_id`, even if the entity is not loaded."""
    entity = er.async_get(hass).async_get(entity_id)
    state = hass.states.get(entity_id)
    registry_name = er.async_get_full_entity_name(hass, entity) if entity else None
    return registry_name or (state.name if state else entity_id)


def read_settings(options: Options) -> DetectionSettings:
    """Return the detector settings. The entropy method resolves to its selected measure."""
    method = options.get(CONF_METHOD, Method.AUTO)
    if method == METHOD_ENTROPY:
        method = options.get(CONF_MEASURE, Method.MPE)
    return DetectionSettings(
        Method(method),
        Sensitivity(options.get(CONF_SENSITIVITY, Sensitivity.BALANCED)),
        residents_confirmed=options.get(CONF_RESIDENTS_CONFIRMED, False),
    )


def read_tolerances(options: Options) -> Tolerances:
    """Return the planned-visit tolerances, converted from minutes and percent."""
    grace, minimum, percent = (options.get(key, value) for key, value in DEFAULT_TOLERANCES.items())
    return Tolerances(grace * MINUTE, minimum * MINUTE, percent / 100)


def read_entity_ids(hass: HomeAssistant, options: Options) -> dict[str, str]:
    """Return each source's entity id by key.

    A deleted source keeps its last entity id, so that a new entity with that id replaces it.
    """
    registry = er.async_get(hass)
    stored_entity_ids = options.get(CONF_ENTITY_IDS, {})
    return {
        key: entry.entity_id
        if (entry := registry.entities.get_entry(key))
        else stored_entity_ids.get(key, key)
        for key in (*read_layout(options).sources, *options.get(CONF_PLANS, ()))
    }


def read_zone(hass: HomeAssistant, options: Options) -> str:
    """Return the entity id of the dwelling's zone, or its key if it has been deleted."""
    zone: str = options.get(CONF_ZONE, HOME_ZONE)
    return er.async_resolve_entity_id(er.async_get(hass), zone) or zone
