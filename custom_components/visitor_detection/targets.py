"""Resolves the target of a trigger or condition to config entries."""

from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import device_registry as dr
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.target import TargetSelection, async_extract_referenced_entity_ids
from homeassistant.helpers.typing import ConfigType

from .const import DOMAIN
from .coordinator import VisitorConfigEntry


@callback
def async_get_targeted_entries(
    hass: HomeAssistant, target: ConfigType | None
) -> dict[str, VisitorConfigEntry]:
    """Return the targeted entries by device id.

    Any entity of a device selects its entry. An empty `target` selects all entries.
    """
    selection = TargetSelection(target or {})
    registry = er.async_get(hass)
    selected = async_extract_referenced_entity_ids(hass, selection)
    entities = map(registry.async_get, selected.referenced | selected.indirectly_referenced)
    device_ids = selected.referenced_devices | {entity.device_id for entity in entities if entity}
    return {
        device.id: entry
        for entry in hass.config_entries.async_entries(DOMAIN)
        for device in dr.async_entries_for_config_entry(dr.async_get(hass), entry.entry_id)
        if device.id in device_ids or not selection.has_any_target
    }
