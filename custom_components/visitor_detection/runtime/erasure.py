"""Erases an interval from an entry's log, model, statistics, entities and recorder rows."""

from homeassistant.const import Platform
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.dispatcher import async_dispatcher_send

from ..storage.recorder_purge import async_erase_recorder_rows
from .clock import get_timestamp
from .exclusions import SIGNAL_EXCLUSIONS_CHANGED
from .manager import Manager
from .save_policy import SaveLevel
from .serializers import overlaps_excluded_interval


async def async_erase_range(
    hass: HomeAssistant, manager: Manager, device_id: str, start: float, end: float
) -> bool:
    """Erase `start` to `end`, and return whether every step succeeded. Raises CorrectionError."""
    entry = manager.entry
    erased = await manager.async_update(
        lambda engine: engine.erase_range(start, end, get_timestamp()), SaveLevel.ERASE
    )
    saved = not manager.storage.write_failed
    async_dispatcher_send(hass, SIGNAL_EXCLUSIONS_CHANGED, entry)
    statistics_rewritten = await manager.statistics.async_rewrite()
    for entity in er.async_entries_for_config_entry(er.async_get(hass), entry.entry_id):
        state = hass.states.get(entity.entity_id) if entity.domain == Platform.EVENT else None
        # Only a reload clears the last event of an event entity.
        if (
            saved
            and state
            and await manager.async_read(overlaps_excluded_interval, state.attributes)
        ):
            await hass.config_entries.async_reload(entry.entry_id)
            break
    rows_erased = await async_erase_recorder_rows(hass, device_id, erased, get_timestamp())
    return saved and statistics_rewritten and rows_erased
