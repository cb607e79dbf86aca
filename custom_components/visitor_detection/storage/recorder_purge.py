"""Erases the recorder rows of an entry's entities, events and automations for an interval."""

from homeassistant.components.automation import automations_with_device, automations_with_entity
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er

from ..const import LOGGER
from ..engine.erasure import ErasedRange
from ..sources.recorder import async_import_internals, has_recorder


async def async_erase_recorder_rows(
    hass: HomeAssistant, device_id: str, erased: ErasedRange, now: float
) -> bool:
    """Erase the rows in the `erased` interval, and later ones about it. Return True on success."""
    if not has_recorder(hass):
        return True
    entities = er.async_entries_for_device(er.async_get(hass), device_id, True)
    entity_keys = {entity.entity_id: entity.translation_key for entity in entities}
    automation_ids = {*automations_with_device(hass, device_id)}.union(
        *(automations_with_entity(hass, entity_id) for entity_id in entity_keys)
    )
    try:
        internals = await async_import_internals(hass)
        task = internals.EraseTask(device_id, entity_keys, automation_ids, erased, now)
        return bool(await task.async_run(hass))
    except (ImportError, AttributeError, TypeError, RuntimeError) as err:
        LOGGER.error("The recorder's rows cannot be erased (%s)", type(err).__name__)
        return False
