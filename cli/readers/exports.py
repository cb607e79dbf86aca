"""Reads Home Assistant's History and Activity exports."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise

from visitor_detection.engine.config import Layout
from visitor_detection.engine.preprocessing.frames import Change, Reading
from visitor_detection.engine.preprocessing.state_parsers import is_person_event
from visitor_detection.engine.units import Interval

from ..errors import format_value, format_values
from ..progress import Progress
from .states import BINARY_STATES, get_state_parser, is_event, is_lock
from .table import PROGRESS_ROWS, Table
from .timestamps import MAX_TIMESTAMP, MIN_TIMESTAMP, TimestampParser

HISTORY_COLUMNS = ("entity_id", "state", "last_changed")
ACTIVITY_COLUMNS = ("entity_id", "state", "time")
OPTIONAL_COLUMNS = ("event_type", "message")
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


class ExportReader:
    """Reads the states of an export. Activity exports also have messages and event types."""

    def __init__(self, table: Table, timestamps: TimestampParser) -> None:
        self._table = table
        self._timestamps = timestamps
        self.is_activity = table.columns == ACTIVITY_COLUMNS
        self._restart_messages: set[tuple[float, str]] = set()
        self._typed_entities: set[str] = set()

    def read_changes(
        self, entity_filter: Callable[[str], bool], layout: Layout | None
    ) -> dict[str, list[Change]]:
        """Return the changes of each entity that passes `entity_filter`, in row order."""
        table = self._table
        histories: dict[str, list[Change]] = {}
        # By raw cell: the entity id, its changes (None if filtered out) and its parsed states.
        entities: dict[str, tuple[str, list[Change] | None, dict[str, Reading]]] = {}
        parse_iso = datetime.fromisoformat
        has_extra_rows = self.is_activity or table.has_optional_columns
        rows = self._iter_state_rows() if has_extra_rows else iter(table)
        with Progress(f"Reading {table.path.name}") as progress:
            for row_count, (entity, state, timestamp) in enumerate(rows):
                if not row_count % PROGRESS_ROWS:
                    progress.update(f"{row_count:,} rows")
                if entity not in entities:
                    if table.is_blank_or_header((entity, state, timestamp)):
                        continue
                    key = entity.strip().lower()
                    if len(key.split()) != 1:
                        raise table.create_error(f"{format_value(entity)} is not an entity id")
                    changes = histories.setdefault(key, []) if entity_filter(key) else None
                    entities[entity] = (key, changes, {})
                key, changes, readings = entities[entity]
                if changes is None:
                    continue
                if state not in readings:
                    readings[state] = self._parse_state(key, state, layout)
                # Fast path for Home Assistant's own timestamp format.
                try:
                    time = (parse_iso(timestamp) - _UNIX_EPOCH).total_seconds()
                except ValueError, TypeError:
                    time = 0.0
                if not MIN_TIMESTAMP <= time < MAX_TIMESTAMP:
                    time = self._timestamps.parse(timestamp)
                changes.append((time, key, readings[state]))
        return histories

    def _iter_state_rows(self) -> Iterator[tuple[str, ...]]:
        """Yield entity, state and timestamp, and record the event types and restart messages."""
        for entity, state, timestamp, *details in self._table:
            event_type, message = (cell.strip().lower() for cell in details or ("", ""))
            if event_type and is_event(key := entity.strip().lower()):
                self._typed_entities.add(key)
                # An unavailable entity retains the type of its last event.
                is_relevant = is_person_event(event_type) or state.strip().lower() in BINARY_STATES
                yield entity, state if is_relevant else "unknown", timestamp
            elif state.strip() or not self.is_activity:
                yield entity, state, timestamp
            elif not entity.strip() and message in ("stopped", "started"):
                self._restart_messages.add((self._timestamps.parse(timestamp), message))

    def _parse_state(self, entity_id: str, state: str, layout: Layout | None) -> Reading:
        try:
            return get_state_parser(entity_id, layout)(state.strip().lower() or "unknown")
        except KeyError:
            expected = "locked, unlocked" if is_lock(entity_id) else "on, off"
            raise self._table.create_error(
                f"the state {format_value(state)} of {format_value(entity_id)} "
                f"is not {expected}, unavailable or unknown"
            ) from None

    def get_event_type_notes(self, histories: dict[str, list[Change]]) -> list[str]:
        """Return a note on the event entities whose rows have no event type, if any."""
        untyped_entities = sorted(
            key
            for key, changes in histories.items()
            if key.startswith("event.")
            and key not in self._typed_entities
            and any(isinstance(state, str) for _, _, state in changes)
        )
        note = (
            f"{self._table.path.name} does not give the type of the events of "
            f"{format_values(untyped_entities)}, so each counts as a movement or a ring. "
            'If some are "cleared" or the like, use the download from Activity, which gives it.'
        )
        return [note] if untyped_entities else []

    def get_outages(self) -> list[Interval]:
        """Return the intervals in which Home Assistant was stopped."""
        return [
            (start, end)
            for (start, first), (end, second) in pairwise(sorted(self._restart_messages))
            if (first, second) == ("stopped", "started")
        ]
