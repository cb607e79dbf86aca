"""Automation conditions. Both are false while a dwelling's occupancy is unknown."""

from typing import Unpack, override

from homeassistant.config_entries import ConfigEntryState
from homeassistant.const import CONF_OPTIONS, CONF_TARGET
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.condition import Condition, ConditionCheckParams, ConditionConfig
from homeassistant.helpers.typing import ConfigType
import probatio

from .engine.detectors.base import Occupancy
from .engine.engine import EngineStatus
from .runtime.snapshot import Snapshot
from .targets import async_get_targeted_entries

_SCHEMA = probatio.Schema(
    {probatio.Optional(CONF_TARGET): cv.TARGET_FIELDS, probatio.Optional(CONF_OPTIONS): {}}
)


class DwellingCondition(Condition):
    """A condition on the current snapshots of the targeted dwellings."""

    @classmethod
    @override
    async def async_validate_config(cls, hass: HomeAssistant, config: ConfigType) -> ConfigType:
        return dict(_SCHEMA(config))

    def __init__(self, hass: HomeAssistant, config: ConditionConfig) -> None:
        super().__init__(hass, config)
        self._target = config.target

    def _get_snapshots(self) -> list[Snapshot | None]:
        """Return each targeted dwelling's snapshot, or None for one that is not loaded."""
        return [
            entry.runtime_data.snapshot if entry.state is ConfigEntryState.LOADED else None
            for entry in async_get_targeted_entries(self._hass, self._target).values()
        ]


class VisitorPresentCondition(DwellingCondition):
    """True if a visitor is present in any targeted dwelling."""

    @override
    def _async_check(self, **kwargs: Unpack[ConditionCheckParams]) -> bool:
        return any(snapshot and snapshot.present for snapshot in self._get_snapshots())


class ResidentAloneCondition(DwellingCondition):
    """True if the resident is alone in every targeted dwelling."""

    @override
    def _async_check(self, **kwargs: Unpack[ConditionCheckParams]) -> bool:
        states = {
            snapshot and (snapshot.status, snapshot.occupancy) for snapshot in self._get_snapshots()
        }
        return states == {(EngineStatus.MONITORING, Occupancy.ALONE)}


CONDITIONS: dict[str, type[Condition]] = {
    "visitor_present": VisitorPresentCondition,
    "resident_alone": ResidentAloneCondition,
}


async def async_get_conditions(_hass: HomeAssistant) -> dict[str, type[Condition]]:
    return CONDITIONS
