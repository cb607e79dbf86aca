"""Stores the paused and erased intervals of removed entries, for entries with the same sensors.

An interval is kept only while the recorder's history of it can still be read.
"""

from collections.abc import Collection
from contextlib import suppress

from homeassistant.core import HomeAssistant
from homeassistant.util import dt as dt_util

from ..const import MAX_HISTORY_AGE
from ..engine.tables import Tables
from ..engine.units import Interval, JsonObject
from .file import StorageFile, StorageLoadError


def extract_exclusions(tables: Tables, now: float) -> list[Interval]:
    """Return the paused and erased intervals in the log `tables`. Open ones end at `now`."""
    open_starts = (tables["state"][key] for key in ("paused_since", "pending_erasure_start"))
    return [
        *((row["start"], row["end"]) for row in tables["excluded_intervals"].values()),
        *((start, now) for start in open_starts if start is not None and start < now),
    ]


async def async_store_exclusions(
    hass: HomeAssistant, sensor_ids: Collection[str], intervals: list[Interval]
) -> None:
    """Store `intervals` for `sensor_ids`, which are source keys and entity ids."""
    sources = sorted(sensor_ids)
    await _async_update_file(
        hass, [{"start": start, "end": end, "sources": sources} for start, end in intervals]
    )


async def async_load_exclusions(hass: HomeAssistant, sensor_ids: set[str]) -> list[Interval]:
    """Return the stored intervals that apply to any of `sensor_ids`."""
    return [
        (record["start"], record["end"])
        for record in await _async_update_file(hass, [])
        if not sensor_ids.isdisjoint(record["sources"])
    ]


async def _async_update_file(hass: HomeAssistant, added: list[JsonObject]) -> list[JsonObject]:
    """Append `added`, drop the expired records, and return the result."""
    file = StorageFile(hass, "blackouts")
    stored = []
    with suppress(StorageLoadError), file.attribute_errors():
        stored = (await file.async_read() or {"spans": []})["spans"]
    cutoff = dt_util.utcnow().timestamp() - MAX_HISTORY_AGE
    records = [record for record in stored + added if record["end"] > cutoff]
    if records != stored:
        await (file.async_write({"spans": records}) if records else file.async_remove())
    return records
