"""The binary sensor that shows whether a visitor is present."""

from typing import Any, override

from homeassistant.components.binary_sensor import BinarySensorEntity, BinarySensorEntityDescription
from homeassistant.const import EVENT_CORE_CONFIG_UPDATE
from homeassistant.core import Event, HomeAssistant, callback
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback

from .coordinator import VisitorConfigEntry
from .engine.reporting.catalog import MessageCatalog
from .entity import VisitorEntity

PARALLEL_UPDATES = 0

DESCRIPTION = BinarySensorEntityDescription(key="visitor_present")
_VISIT_ATTRIBUTES = ("visit_id", "start", "reasons", "source", "planned")


async def async_setup_entry(
    _hass: HomeAssistant,
    entry: VisitorConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    async_add_entities([VisitorPresentSensor(entry.runtime_data, DESCRIPTION)])


class VisitorPresentSensor(VisitorEntity, BinarySensorEntity):
    """On during a visit. Its state is unknown, not off, while the home is not monitored."""

    _unrecorded_attributes = frozenset({"language"})

    @override
    async def async_added_to_hass(self) -> None:
        await super().async_added_to_hass()
        self.async_on_remove(
            self.hass.bus.async_listen(EVENT_CORE_CONFIG_UPDATE, self._handle_core_config_update)
        )

    @callback
    def _handle_core_config_update(self, _event: Event) -> None:
        self.async_write_ha_state()

    @property
    @override
    def _state_inputs(self) -> tuple[object, ...]:
        return self.is_on, self.coordinator.data.summary.ongoing

    @property
    @override
    def is_on(self) -> bool | None:
        return self.coordinator.data.present

    @property
    @override
    def extra_state_attributes(self) -> dict[str, Any]:
        visit = self.coordinator.data.summary.ongoing
        attributes = (
            {name: visit[name] for name in _VISIT_ATTRIBUTES} if visit and self.is_on else {}
        )
        # The blueprints read this attribute, because templates cannot access the system language.
        return attributes | {
            "language": MessageCatalog.for_language(self.hass.config.language).language
        }
