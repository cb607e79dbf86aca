"""Writes a dwelling's external statistics to the recorder."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from itertools import accumulate

from homeassistant.components.recorder.models import (
    StatisticData,
    StatisticMeanType,
    StatisticMetaData,
)
from homeassistant.components.recorder.statistics import (
    async_add_external_statistics,
    async_update_statistics_metadata,
    statistics_during_period,
)
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import UnitOfTime
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.recorder import get_instance
from homeassistant.util import dt as dt_util
from homeassistant.util.unit_conversion import DurationConverter

from ..const import DOMAIN


class Series(StrEnum):
    """The statistics of a dwelling. `VISITS` is a count, and the others are in hours."""

    VISITS = "visits"
    COMPANY = "company"
    CARE = "care"
    OTHER_COMPANY = "other_company"


type SeriesValues = dict[float, float]
"""The value of each row, by its start time."""
type _SeriesRows = dict[float, tuple[float, float]]
"""The value and cumulative sum of each row, by its start time."""


@callback
def async_migrate_count_units(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Remove the unit "visits" of releases 1 and 2 from the statistics of the count sensors.

    The recorder stops compiling a sensor whose unit differs from that of its statistics. Call this
    before the sensors are added, which updates the unit in the entity registry.
    """
    for entity in er.async_entries_for_config_entry(er.async_get(hass), entry.entry_id):
        if entity.unit_of_measurement == "visits":
            async_update_statistics_metadata(
                hass, entity.entity_id, new_unit_class=None, new_unit_of_measurement=None
            )


class StatisticsStore:
    """Writes only the rows that differ from those in the recorder."""

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry) -> None:
        self._hass = hass
        self._statistic_ids = {
            series: f"{DOMAIN}:{entry.entry_id.lower()}_{series}" for series in Series
        }
        self._written_rows: dict[Series, _SeriesRows] = {}

    async def async_load(self) -> None:
        """Read the existing rows from the recorder."""
        stored = await get_instance(self._hass).async_add_executor_job(
            statistics_during_period,
            self._hass,
            dt_util.utc_from_timestamp(0),
            None,
            set(self._statistic_ids.values()),
            "hour",
            None,
            {"state", "sum"},
        )
        self._written_rows = {
            series: {
                row["start"]: (row["state"] or 0, row["sum"] or 0)
                for row in stored.get(statistic_id, ())
            }
            for series, statistic_id in self._statistic_ids.items()
        }

    @callback
    def async_clear(self) -> None:
        """Queue the deletion of all series."""
        get_instance(self._hass).async_clear_statistics(list(self._statistic_ids.values()))
        self._written_rows = {}

    @callback
    def async_write(
        self, values_by_series: Mapping[Series, SeriesValues], get_name: Callable[[Series], str]
    ) -> None:
        """Queue the writes that make each series equal to `values_by_series`, or empty."""
        for series, statistic_id in self._statistic_ids.items():
            values = dict(sorted(values_by_series.get(series, {}).items()))
            sums = (round(total, 3) for total in accumulate(values.values()))
            rows = dict(zip(values, zip(values.values(), sums, strict=True), strict=True))
            old_rows = self._written_rows.get(series, {})
            self._written_rows[series] = rows
            # The recorder cannot delete single rows.
            if old_rows.keys() - rows.keys():
                get_instance(self._hass).async_clear_statistics([statistic_id])
                old_rows = {}
            if changed_rows := [
                StatisticData(start=dt_util.utc_from_timestamp(start), state=row[0], sum=row[1])
                for start, row in rows.items()
                if row != old_rows.get(start)
            ]:
                metadata = self._build_metadata(series, get_name(series))
                async_add_external_statistics(self._hass, metadata, changed_rows)

    def _build_metadata(self, series: Series, name: str) -> StatisticMetaData:
        is_count = series is Series.VISITS
        return StatisticMetaData(
            statistic_id=self._statistic_ids[series],
            source=DOMAIN,
            name=name,
            has_sum=True,
            mean_type=StatisticMeanType.NONE,
            unit_class=None if is_count else DurationConverter.UNIT_CLASS,
            unit_of_measurement=None if is_count else UnitOfTime.HOURS,
        )
