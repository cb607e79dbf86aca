"""Keeps the long-term statistics consistent with the visit log.

There is one row per day, because a correction rewrites every later cumulative sum.
"""

import asyncio
from datetime import datetime, timedelta
import math

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from sqlalchemy.exc import SQLAlchemyError

from ..const import CONF_PLANS, DOMAIN, LOGGER
from ..engine.engine import Engine
from ..engine.units import DAY, HOUR
from ..localization import Translator
from ..permissions import async_get_calendar_entity_id
from ..sources.recorder import has_recorder, is_recorded
from ..storage.statistics import Series, SeriesValues, StatisticsStore
from .clock import get_timestamp
from .worker import Worker, yield_to_loop

_UPDATE_INTERVAL_HOURS = 3
"""Each update is a recorder transaction, so updates are infrequent."""
_PARTIAL_UPDATE_RANGE = 7 * DAY
"""Without a correction, older parts of the log do not change."""
_FULL_UPDATE_RANGE = 3660 * DAY

type DailyTotals = dict[float, dict[Series, float]]


class StatisticsUpdater:
    """Recomputes the recent days every few hours, and all days after a correction."""

    def __init__(
        self, hass: HomeAssistant, entry: ConfigEntry, engine: Engine, worker: Worker
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._engine = engine
        self._worker = worker
        self._store = StatisticsStore(hass, entry)
        self._lock = asyncio.Lock()
        self._loaded = False
        self._daily_totals: DailyTotals = {}
        self._update_period = (0.0, 0.0)
        self._needs_full_update = True

    @callback
    def async_schedule_update(self, time: float, corrected: bool) -> None:
        """Start a background update if the log was `corrected` or `time` is in a new period."""
        if not corrected and self._update_period[0] <= time < self._update_period[1]:
            return
        local_time = datetime.fromtimestamp(time, self._engine.layout.time_zone)
        hour = local_time.hour // _UPDATE_INTERVAL_HOURS * _UPDATE_INTERVAL_HOURS
        start = local_time.replace(hour=hour, minute=0, second=0, microsecond=0)
        end = start + timedelta(hours=_UPDATE_INTERVAL_HOURS)
        self._update_period = (start.timestamp(), end.timestamp())
        self._needs_full_update |= corrected
        if has_recorder(self._hass):
            name = f"{DOMAIN} statistics"
            self._entry.async_create_background_task(self._hass, self._async_update(), name)

    async def async_rewrite(self) -> bool:
        """Replace all rows, including queued ones. Return whether the writes were queued."""
        return not has_recorder(self._hass) or await self._async_update(rewrite=True)

    async def _async_update(self, rewrite: bool = False) -> bool:
        async with self._lock:
            try:
                if rewrite:
                    self._store.async_clear()
                elif not self._loaded:
                    await self._store.async_load()
            except (RuntimeError, SQLAlchemyError) as err:
                LOGGER.warning("The statistics cannot be written (%s)", type(err).__name__)
                return False
            self._loaded = True
            is_full = rewrite or self._needs_full_update
            self._needs_full_update = False
            end = get_timestamp()
            start = end - (_FULL_UPDATE_RANGE if is_full else _PARTIAL_UPDATE_RANGE)
            totals = await self._worker.async_run(compute_daily_totals, self._engine, start, end)
            self._daily_totals = totals if is_full else self._daily_totals | totals
            # Right after a language change, the translations are not cached yet.
            translator = await Translator.async_load(self._hass, self._hass.config.language)
            self._store.async_write(
                self._build_series(),
                lambda series: translator.translate(f"statistic_{series}", home=self._entry.title),
            )
            return True

    def _build_series(self) -> dict[Series, SeriesValues]:
        """Return the series to publish: none if the recorder excludes the Visits calendar."""
        calendar_id = async_get_calendar_entity_id(self._hass, self._entry)
        if calendar_id and not is_recorded(self._hass, calendar_id):
            return {}
        enabled = Series if self._entry.options.get(CONF_PLANS) else (Series.VISITS, Series.COMPANY)
        return {
            series: {
                start: totals[series]
                for start, totals in self._daily_totals.items()
                if series in totals
            }
            for series in enabled
        }


def compute_daily_totals(engine: Engine, since: float, time: float) -> DailyTotals:
    """Return the totals of the local days from `since` to `time`, keyed by first full UTC hour.

    A zero is included only for a day that has ended and was monitored.
    """
    queries = engine.queries
    daily_totals: DailyTotals = {}
    log_start = min(
        [queries.start_time or time, *(visit.start for visit in queries.get_visits(since)[:1])]
    )
    midnight = datetime.fromtimestamp(max(since, log_start), engine.layout.time_zone).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    while (start := midnight.timestamp()) <= time:
        midnight += timedelta(days=1)
        end = midnight.timestamp()
        totals = queries.compute_totals(start, time, time, end)
        durations = {
            Series.COMPANY: totals.all.seconds,
            Series.CARE: totals.planned.seconds,
            Series.OTHER_COMPANY: totals.unplanned.seconds,
        }
        values = {
            series: round(seconds / HOUR, 3)
            for series, seconds in durations.items()
            if seconds is not None
        }
        if Series.COMPANY in values:
            values[Series.VISITS] = sum(v.start >= start for v in queries.get_visits(start, end))
        daily_totals[math.ceil(start / HOUR) * HOUR] = {
            series: value for series, value in values.items() if value or end <= time
        }
        yield_to_loop()
    return daily_totals
