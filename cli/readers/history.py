"""Detects the format of a history file, and converts it to the engine's changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from datetime import UTC
from itertools import chain, compress, islice
from operator import eq, itemgetter
from pathlib import Path

from visitor_detection.engine.config import Layout
from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.reporting.serializers import format_timestamp
from visitor_detection.engine.units import DAY, Interval

from ..errors import InputError
from .casas import CasasFile
from .exports import ACTIVITY_COLUMNS, HISTORY_COLUMNS, OPTIONAL_COLUMNS, ExportReader
from .states import convert_events_to_pulses, is_event
from .table import Table
from .timestamps import TimeOptions, TimestampParser
from .uci import UciFile

MAX_MEGABYTES = 500
MAX_YEARS = 10
_get_time = itemgetter(0)

Histories = dict[str, list[Change]]
"""Changes by source key."""


def open_history(path: Path) -> Table | UciFile | CasasFile:
    """Return the reader for the format of the file. Raises InputError if there is none."""
    history_table = Table(path, HISTORY_COLUMNS, MAX_MEGABYTES, OPTIONAL_COLUMNS)
    readers = (
        history_table,
        Table(path, ACTIVITY_COLUMNS, MAX_MEGABYTES, OPTIONAL_COLUMNS),
        UciFile(path, MAX_MEGABYTES),
        CasasFile(path, MAX_MEGABYTES),
    )
    for reader in readers:
        if reader.matches_format():
            return reader
    raise InputError(
        f"{history_table.get_header_error()}. Also read are the Activity download, with "
        f"{','.join(ACTIVITY_COLUMNS)}, CASAS lines such as '2010-11-04 00:03:50 M003 ON', "
        "and UCI ADL files such as OrdonezA_Sensors.txt"
    )


def read_export(
    table: Table,
    entity_filter: Callable[[str], bool],
    options: TimeOptions,
    notes: list[str],
    layout: Layout | None = None,
) -> Histories:
    """Return the sorted changes of the entities in a Home Assistant export."""
    timestamps = TimestampParser(table, options, UTC, is_history=True)
    reader = ExportReader(table, timestamps)
    histories = reader.read_changes(entity_filter, layout)
    if reader.is_activity:
        histories = _add_initial_states(histories, layout)
    if layout:
        notes += reader.get_event_type_notes(histories)
    return _normalize_histories(histories, timestamps, reader.get_outages(), notes)


def read_log(
    file: UciFile | CasasFile, options: TimeOptions, notes: list[str], layout: Layout
) -> Histories:
    """Return the sorted changes of the sources of `layout` in a research data set's file."""
    timestamps = TimestampParser(file, options, layout.time_zone, is_history=True)
    histories = _add_initial_states(file.read_changes(timestamps, layout, notes), layout)
    return _normalize_histories(histories, timestamps, [], notes)


def _normalize_histories(
    histories: Histories, timestamps: TimestampParser, outages: list[Interval], notes: list[str]
) -> Histories:
    """Sort the changes, convert events to pulses, and mark the outages as unavailable."""
    timestamps.check_precision()
    notes += timestamps.get_notes()
    outages = merge_intervals([*outages, *timestamps.ambiguous_intervals])
    histories = {key: _sort_changes(changes) for key, changes in histories.items()}
    for key, changes in histories.items():
        if is_event(key):
            changes[:] = convert_events_to_pulses(changes)
        for outage in outages:
            _mark_unavailable(changes, *outage)
    return histories


def _add_initial_states(histories: Histories, layout: Layout | None) -> Histories:
    """For formats without initial states, start each binary source as off."""
    start = min((min(map(_get_time, changes)) for changes in histories.values()), default=0) - 1
    without_default = (*layout.counters, *layout.persons) if layout else ()
    return {
        key: changes if key in without_default else [(start, key, False), *changes]
        for key, changes in histories.items()
    }


def _mark_unavailable(changes: list[Change], start: float, end: float) -> None:
    """Replace the changes from `start` to `end` by an outage that ends in the latest state."""
    first_index = bisect_left(changes, start, key=_get_time)
    if end_index := bisect_left(changes, end, key=_get_time):
        _, key, latest_reading = changes[end_index - 1]
        changes[first_index:end_index] = [(start, key, None), (end, key, latest_reading)]


def merge_histories(path: Path, histories: Histories) -> list[Change]:
    """Return all changes sorted by time and key. Raises InputError beyond `MAX_YEARS`."""
    by_key = chain.from_iterable(histories[key] for key in sorted(histories))
    changes = sorted(by_key, key=_get_time)
    start = changes[0][0]
    end = changes[-1][0]
    if end - start > MAX_YEARS * 366 * DAY:
        raise InputError(
            f"{path} runs from {format_timestamp(start, UTC)} to {format_timestamp(end, UTC)}, "
            f"past the limit of {MAX_YEARS} years"
        )
    return changes


def _sort_changes(changes: list[Change]) -> list[Change]:
    """Sort and deduplicate. Among simultaneous changes, a return to the previous state is last."""
    changes = sorted(dict.fromkeys(changes), key=_get_time)
    times = list(map(_get_time, changes))
    for time in compress(times, map(eq, times, islice(times, 1, None), strict=False)):
        first_index = bisect_left(times, time)
        end_index = bisect_right(times, time)
        previous = changes[first_index - 1][2] if first_index else None
        changes[first_index:end_index] = sorted(
            changes[first_index:end_index],
            key=lambda change: (change[2] == previous, change[2] is None, str(change[2])),
        )
    return changes
