"""Polls each calendar in its own task, so that one that hangs does not delay the others."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from ..const import CONF_PLANS, DOMAIN
from ..engine.planned_visits.calendar_sync import CalendarSnapshot
from ..engine.planned_visits.models import PlannedVisit
from ..engine.units import HOUR, MINUTE

_POLL_INTERVAL = 15 * MINUTE
_SUSPECT_CLOCK_JUMP = 3 * HOUR
_CLOCK_DISTRUST_PERIOD = 15 * MINUTE


class CalendarPoller:
    """Schedules calendar readings, and suspends them after the clock has jumped forward."""

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        sync_source: Callable[[str, float], Coroutine[Any, Any, None]],
    ) -> None:
        self._hass = hass
        self._entry = entry
        self._sync_source = sync_source
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self.due_sources: Collection[str] = ()
        """The sources that must be read before an event can be published."""
        self._read_times: dict[str, float] = {}
        self._previous_time = 0.0
        self._distrusted_since = 0.0
        self._latest_jump_time = 0.0

    def record_time(self, now: float, jumped: bool = False) -> None:
        """Record the clock's reading `now`. `jumped` says that a forward jump is known."""
        if jumped or 0 < self._previous_time < now - _SUSPECT_CLOCK_JUMP:
            # Consecutive jumps count once, or a host that sleeps between ticks is never trusted.
            if self._previous_time - self._latest_jump_time >= MINUTE:
                self._distrusted_since = now
            self._latest_jump_time = now
        elif now < self._distrusted_since:
            self._distrusted_since = 0.0
        self._previous_time = now

    def is_clock_trusted(self, now: float) -> bool:
        """Return whether the clock has been steady for long enough to decide planned visits."""
        return now - self._distrusted_since >= _CLOCK_DISTRUST_PERIOD

    def start_due_readings(self, now: float) -> None:
        """Start a reading of each source that is due or whose poll interval has passed."""
        if not self.is_clock_trusted(now):
            return
        for source in self._entry.options.get(CONF_PLANS, ()):
            is_stale = abs(now - self._read_times.get(source, 0.0)) >= _POLL_INTERVAL
            is_running = source in self.tasks and not self.tasks[source].done()
            if (is_stale or source in self.due_sources) and not is_running:
                self._read_times[source] = now
                self.tasks[source] = self._entry.async_create_background_task(
                    self._hass, self._sync_source(source, now), f"{DOMAIN} calendar sync"
                )


type _SnapshotKey = tuple[int, bool, list[PlannedVisit]]


class CalendarCache:
    """The latest snapshot of each source, and whether the engine is in sync with it."""

    def __init__(self) -> None:
        self._latest_keys: dict[str, _SnapshotKey] = {}
        self._synced_sources: set[str] = set()
        self._skipped_read_times: dict[str, float] = {}

    def check_unchanged(self, source: str, snapshot: CalendarSnapshot, now: float) -> bool:
        """Return whether `snapshot` is unchanged. If so, record the reading's time `now`."""
        if source in self._synced_sources and self._latest_keys[source] == _get_key(snapshot):
            self._skipped_read_times[source] = now
            return True
        return False

    def mark_applied(self, source: str, snapshot: CalendarSnapshot) -> None:
        """Record that the engine has applied `snapshot`."""
        key = _get_key(snapshot)
        if self._latest_keys.get(source) != key:
            # A planned visit that several sources list can pass from one to another.
            self.invalidate()
        self._latest_keys[source] = key
        self._synced_sources.add(source)

    def invalidate(self) -> None:
        """Make the next snapshot of every source count as changed."""
        self._synced_sources.clear()

    def pop_skipped_read_times(self) -> dict[str, float]:
        """Return and clear the times of the unchanged readings, by source."""
        read_times = self._skipped_read_times
        self._skipped_read_times = {}
        return read_times


def _get_key(snapshot: CalendarSnapshot) -> _SnapshotKey:
    """Return what identifies the content of `snapshot`, whose range moves with the clock."""
    return round(snapshot.end - snapshot.start), snapshot.is_suspect, snapshot.events
