"""Decides when the engine is updated. An update costs far more than buffering a change."""

from collections.abc import Sequence
import math

from ..engine.config import Layout
from ..engine.preprocessing.bursts import LOOKAHEAD
from ..engine.preprocessing.frames import Change
from ..engine.preprocessing.preprocessor import MAX_CHANGES_PER_MINUTE
from ..engine.units import MINUTE

# The intervals are aligned with the clock, and divide an hour.
IDLE_INTERVAL = 10 * MINUTE
IDLE_INTERVAL_WITHOUT_DOOR = 4 * MINUTE
"""Shorter, because no event precedes a visit in such a home."""
ACTIVE_INTERVAL = 2 * MINUTE
ACTIVE_DURATION = 30 * MINUTE
"""How long `ACTIVE_INTERVAL` applies after an event."""


class Scheduler:
    """Buffers motion changes until the next update.

    An event is any other change: a door, a device or a source's availability. It causes an update
    as soon as its frame is complete, and then a period with a shorter interval. The engine's
    output does not depend on when it is updated, so the schedule only affects latency.
    """

    def __init__(self, layout: Layout) -> None:
        self._motion_sensors = frozenset(layout.sensors)
        self._idle_interval = IDLE_INTERVAL if layout.doors else IDLE_INTERVAL_WITHOUT_DOOR
        self._unavailable: set[str] = set()
        self._last_event_time = 0.0
        self._next_update = 0.0
        self._buffer: list[Change] = []
        self.deferred_until = 0.0
        """The time of the last deferred update, or 0 if the engine is up to date."""

    def try_defer(self, changes: Sequence[Change], now: float) -> bool:
        """Buffer `changes` and return True, unless the engine must be updated at `now`."""
        if (
            now >= self._next_update
            or len(changes) > MAX_CHANGES_PER_MINUTE
            or any(map(self._is_event, changes))
        ):
            return False
        self._buffer += changes
        self.deferred_until = now
        return True

    def take_buffer(self) -> list[Change]:
        """Return and clear the buffered changes. Nothing is deferred until `schedule` is called."""
        changes = self._buffer
        self._buffer = []
        self.deferred_until = self._next_update = 0.0
        return changes

    def add_event(self, time: float) -> None:
        """Record an event that is no state change, such as a start or a user's correction."""
        self._last_event_time = time
        self._next_update = 0.0

    def schedule(self, changes: Sequence[Change], now: float, deadline: float = math.inf) -> None:
        """Set the next update after one that processed `changes` at `now`.

        `deadline` is the next time at which a planned visit must be reviewed.
        """
        for change in filter(self._is_event, changes):
            time, key, reading = change
            self._last_event_time = time
            if reading is None:
                self._unavailable.add(key)
            else:
                self._unavailable.discard(key)
        processed_until = (now - LOOKAHEAD) // MINUTE * MINUTE
        if self._last_event_time >= processed_until:
            interval = MINUTE
        elif now - self._last_event_time < ACTIVE_DURATION:
            interval = ACTIVE_INTERVAL
        else:
            interval = self._idle_interval
        self._next_update = min(deadline, (processed_until // interval + 1) * interval + LOOKAHEAD)

    def _is_event(self, change: Change) -> bool:
        _, key, reading = change
        return reading is None or key not in self._motion_sensors or key in self._unavailable
