"""Shares paused and erased intervals between entries that use the same motion sensor.

Otherwise a second entry would log the visits that were paused or erased in the first.
"""

from contextlib import suppress
from typing import NamedTuple

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.core import HomeAssistant
from homeassistant.util.signal_type import SignalType

from ..config.options import read_entity_ids, read_layout
from ..const import DOMAIN
from ..engine.engine import Engine
from ..engine.tables import Tables
from ..engine.units import Interval
from ..storage.exclusions import async_load_exclusions, async_store_exclusions, extract_exclusions
from ..storage.file import StorageLoadError
from ..storage.store import EntryStore
from .clock import get_timestamp

SIGNAL_EXCLUSIONS_CHANGED: SignalType[ConfigEntry] = SignalType(f"{DOMAIN}_exclusions_changed")
"""Sent with an entry after it was paused, resumed or erased from."""


class SharedExclusions(NamedTuple):
    """What other entries exclude for the motion sensors of one entry."""

    intervals: list[Interval]
    paused: bool
    """Whether an enabled entry is paused now."""


def shares_sensors(hass: HomeAssistant, entry: ConfigEntry, other: ConfigEntry) -> bool:
    """Return whether `other` is another dwelling with one of the motion sensors of `entry`."""
    return (
        other is not entry
        and other.domain == DOMAIN
        and not _get_sensor_ids(hass, entry).isdisjoint(_get_sensor_ids(hass, other))
    )


async def async_get_shared_exclusions(hass: HomeAssistant, entry: ConfigEntry) -> SharedExclusions:
    """Collect the exclusions of existing and removed entries that share sensors with `entry`.

    It waits for the other entries' managers, so the caller must not hold its manager's lock.
    """
    intervals = await async_load_exclusions(hass, _get_sensor_ids(hass, entry))
    paused = False
    for other in hass.config_entries.async_entries(DOMAIN):
        if shares_sensors(hass, entry, other) and (tables := await _async_get_tables(hass, other)):
            intervals += extract_exclusions(tables, get_timestamp())
            paused |= tables["state"]["paused_since"] is not None and not other.disabled_by
    return SharedExclusions(intervals, paused)


async def async_retain_exclusions(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Store the exclusions of `entry`, whose files are about to be deleted."""
    if tables := await _async_get_tables(hass, entry):
        intervals = extract_exclusions(tables, get_timestamp())
        await async_store_exclusions(hass, _get_sensor_ids(hass, entry), intervals)


def _get_sensor_ids(hass: HomeAssistant, entry: ConfigEntry) -> set[str]:
    """Return the keys and entity ids of the motion sensors of `entry`."""
    entity_ids = read_entity_ids(hass, entry.options)
    keys = read_layout(entry.options).sensors
    return {*keys, *(entity_ids[key] for key in keys)}


async def _async_get_tables(hass: HomeAssistant, entry: ConfigEntry) -> Tables | None:
    """Return the log of `entry` from memory, or from disk. None if it is empty or unreadable."""
    tables: Tables | None = None
    if entry.state is ConfigEntryState.LOADED:
        tables = await entry.runtime_data.manager.async_read(Engine.serialize_log)
    else:
        with suppress(StorageLoadError):
            tables = await EntryStore(hass, entry.entry_id).async_load_log()
    return tables
