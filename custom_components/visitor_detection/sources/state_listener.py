"""Listens to the live states of an entry's sources, and queues them as engine changes."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter

from homeassistant.const import STATE_UNAVAILABLE
from homeassistant.core import (
    CALLBACK_TYPE,
    Event,
    EventStateChangedData,
    HomeAssistant,
    State,
    callback,
)
from homeassistant.helpers.event import async_track_state_change_event

from ..engine.config import Layout
from ..engine.preprocessing.frames import Change, Reading
from .state_parsers import Attributes, InputSource, StateParser, create_source
from .zone import Zone

MAX_QUEUED_CHANGES = 20_000


def _unpack_state(state: State | None) -> tuple[str, Attributes]:
    return (state.state, state.attributes) if state else (STATE_UNAVAILABLE, {})


class StateListener:
    """Queues state changes until the manager drains them."""

    def __init__(
        self, hass: HomeAssistant, layout: Layout, entity_ids: dict[str, str], zone: Zone
    ) -> None:
        self._hass = hass
        self._layout = layout
        self._queue: list[Change] = []
        self._unsubscribe: CALLBACK_TYPE | None = None
        self._parsers: dict[str, StateParser] = {}
        self.sources: dict[str, InputSource] = {}
        """The sources by entity id."""
        self.muted = False
        """While True, every source reads as unavailable."""
        self.set_sources(entity_ids, zone)

    def set_sources(self, entity_ids: dict[str, str], zone: Zone) -> None:
        """Create new parsers for `entity_ids`, which maps each source key to its entity id."""
        self.sources = {
            entity_ids[key]: create_source(key, entity_ids[key], zone, self._layout)
            for key in self._layout.sources
        }
        self._parsers = {
            entity_id: source.create_parser() for entity_id, source in self.sources.items()
        }

    @property
    def is_subscribed(self) -> bool:
        return self._unsubscribe is not None

    def subscribe(self) -> None:
        """Subscribe to the current sources, replacing any earlier subscription."""
        self.unsubscribe()
        self._unsubscribe = async_track_state_change_event(
            self._hass, self.sources, self._async_handle_state_change
        )

    def unsubscribe(self) -> None:
        if self._unsubscribe is not None:
            self._unsubscribe()
            self._unsubscribe = None

    def get_readings(self) -> dict[str, Reading]:
        """Return the current reading of each source by key, and reset the parsers to it."""
        readings = {}
        for entity_id, parser in self._parsers.items():
            state = None if self.muted else self._hass.states.get(entity_id)
            written_at = state.last_updated_timestamp if state else 0.0
            readings[parser.key] = parser.parse_initial(written_at, *_unpack_state(state))
        return readings

    def mark_gap(self, start: float, end: float) -> None:
        """Queue every source as unavailable from `start`, and its current reading from `end`."""
        self._queue += [(start, source.key, None) for source in self.sources.values()]
        self.queue_readings(end)

    def queue_readings(self, time: float) -> None:
        """Queue the current reading of every source at `time`."""
        self._queue += [(time, key, reading) for key, reading in self.get_readings().items()]

    @property
    def queued_changes(self) -> Sequence[Change]:
        return self._queue

    def drain_queue(self) -> list[Change]:
        """Return the queued changes, and empty the queue."""
        changes = self._queue
        self._queue = []
        return changes

    @callback
    def _async_handle_state_change(self, event: Event[EventStateChangedData]) -> None:
        old_state = event.data["old_state"]
        new_state = event.data["new_state"]
        parser = self._parsers[event.data["entity_id"]]
        is_same_state = old_state and new_state and old_state.state == new_state.state
        if self.muted or (is_same_state and not parser.needs_attributes):
            return
        self._queue += parser.parse_change(event.time_fired_timestamp, *_unpack_state(new_state))
        if len(self._queue) > MAX_QUEUED_CHANGES:
            self._drop_noisy_sources()

    def _drop_noisy_sources(self) -> None:
        """Replace the changes of the most active sources by one unavailable interval each."""
        change_counts = Counter(map(itemgetter(1), self._queue))
        max_count = max(change_counts.values())
        noisy_keys = {key for key, count in change_counts.items() if 2 * count >= max_count}
        dropped = [change for change in self._queue if change[1] in noisy_keys]
        first_changes = {key: (time, key, None) for time, key, _ in reversed(dropped)}
        last_changes = {change[1]: change for change in dropped}
        self._queue = [change for change in self._queue if change[1] not in noisy_keys]
        self._queue += [*first_changes.values(), *last_changes.values()]
