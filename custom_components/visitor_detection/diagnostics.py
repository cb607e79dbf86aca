"""Diagnostics: sensor health and training status, without names, movements or timestamps."""

from typing import Any

from homeassistant.core import HomeAssistant, split_entity_id

from .const import CONF_PLANS
from .coordinator import VisitorConfigEntry
from .engine.engine import Engine
from .engine.preprocessing.faults import FaultKind
from .runtime.clock import get_timestamp
from .sources.recorder import is_recorded


async def async_get_config_entry_diagnostics(
    hass: HomeAssistant, entry: VisitorConfigEntry
) -> dict[str, Any]:
    manager = entry.runtime_data.manager
    snapshot = entry.runtime_data.data
    layout = manager.layout
    health = await manager.async_read(_get_source_health, get_timestamp())

    def describe_source(key: str) -> dict[str, Any]:
        entity_id = manager.entity_ids[key]
        return {
            "domain": split_entity_id(entity_id)[0],
            "exists": hass.states.get(entity_id) is not None,
            "recorded": is_recorded(hass, entity_id),
            **health.get(key, {}),
        }

    return {
        "method": manager.engine.settings.method,
        "sensitivity": manager.engine.settings.sensitivity,
        "status": snapshot.status,
        "catching_up": manager.catching_up,
        "learning": {"needs": snapshot.training_needs, "hours_left": snapshot.training_hours_left},
        "storage_failing": manager.storage.write_failed,
        "rooms": [
            {"code": room.code, "sensors": [describe_source(key) for key in room.sensors]}
            for room in layout.rooms
        ],
        "doors": [describe_source(key) for key in layout.doors],
        "doorbells": [describe_source(key) for key in layout.doorbells],
        "counters": [describe_source(key) for key in layout.counters],
        "residents": layout.resident_count,
        "persons": [describe_source(key) for key in layout.persons],
        "guests": [describe_source(guest.key) for guest in layout.known_visitors],
        "ignore_sources": len(layout.ignore_sources),
        "plan_sources": len(entry.options.get(CONF_PLANS, ())),
    }


def _get_source_health(engine: Engine, current_time: float) -> dict[str, dict[str, Any]]:
    """Return the availability, faults and hold time of each source, by its key."""
    faults = engine.get_faults(current_time)
    fault_kinds = {
        key: [fault.kind for fault in faults if fault.source == key]
        for key in engine.layout.sources
    }
    return {
        key: {
            "available": source.available,
            "stuck": source.stuck,
            "silent": FaultKind.SILENT in fault_kinds[key],
            "faults": fault_kinds[key],
            "hold_seconds": round(source.hold_time),
        }
        for key, source in engine.queries.get_source_health().items()
    }
