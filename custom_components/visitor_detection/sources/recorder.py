"""Reads the sources' history from the recorder, including that of the entities they replaced."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from itertools import pairwise
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple, cast

from homeassistant.components.recorder import history
from homeassistant.config_entries import ConfigEntry
from homeassistant.const import (
    COMPRESSED_STATE_ATTRIBUTES,
    COMPRESSED_STATE_LAST_UPDATED,
    COMPRESSED_STATE_STATE,
    STATE_UNAVAILABLE,
)
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.importlib import async_import_module
from homeassistant.helpers.recorder import get_instance
from homeassistant.util import dt as dt_util
from sqlalchemy.exc import SQLAlchemyError

from ..const import DATA_PREDECESSORS, LOGGER, MAX_HISTORY_AGE
from ..engine.preprocessing.frames import Change
from ..engine.units import HOUR, Interval
from .state_parsers import Attributes, InputSource, StateParser


class Predecessor(NamedTuple):
    """An entity that provided the data of the source `successor_key` until `replaced_at`."""

    key: str
    entity_id: str
    successor_key: str
    replaced_at: float


def read_predecessors(hass: HomeAssistant, entry: ConfigEntry) -> list[Predecessor]:
    """Return the predecessors of `entry`, oldest first, with their current entity ids."""
    predecessors = []
    for fields in entry.data.get(DATA_PREDECESSORS, ()):
        predecessor = Predecessor(**fields)
        if entity := er.async_get(hass).entities.get_entry(predecessor.key):
            predecessor = predecessor._replace(entity_id=entity.entity_id)
        predecessors.append(predecessor)
    return predecessors


def add_predecessor(hass: HomeAssistant, entry: ConfigEntry, added: Predecessor) -> dict[str, Any]:
    """Return the data of `entry` with `added`, and without predecessors whose history expired."""
    predecessors = [
        predecessor._replace(successor_key=added.successor_key)
        if predecessor.successor_key == added.key
        else predecessor
        for predecessor in read_predecessors(hass, entry)
        if predecessor.replaced_at > added.replaced_at - MAX_HISTORY_AGE
    ]
    return {
        **entry.data,
        DATA_PREDECESSORS: [predecessor._asdict() for predecessor in (*predecessors, added)],
    }


_INTERNALS_MODULE = f"{__name__.rsplit('.', 2)[0]}.storage.recorder_internals"
_CHUNK_DURATION = 4 * HOUR
_COMMIT_TIMEOUT = 60
_QUERY_MARGIN = 0.001
_PERMANENT_ERRORS = (SQLAlchemyError, ImportError, AttributeError, TypeError)

type HistoryChunks = AsyncIterator[tuple[list[Change], float]]
"""Batches of changes, each with the time up to which the history is complete."""


class _StateRow(NamedTuple):
    time: float
    entity_id: str
    state: str
    attributes: Attributes
    is_initial: bool = False
    """Whether the state was written before `time`, and so is not a transition."""


def has_recorder(hass: HomeAssistant) -> bool:
    return "recorder" in hass.config.components


def is_recorded(hass: HomeAssistant, entity_id: str) -> bool:
    """Return whether there is a recorder, and its filter includes `entity_id`."""
    if not has_recorder(hass):
        return False
    entity_filter = get_instance(hass).entity_filter
    return entity_filter is None or entity_filter(entity_id)


async def async_import_internals(hass: HomeAssistant) -> ModuleType:
    """Import the module that uses the recorder's private API, which may raise ImportError."""
    return await async_import_module(hass, _INTERNALS_MODULE)


async def async_read_history(  # noqa: PLR0913
    hass: HomeAssistant,
    sources: dict[str, InputSource],
    start: float,
    end: float,
    *,
    ignore_errors: bool,
    predecessors: Sequence[Predecessor] = (),
) -> HistoryChunks:
    """Yield the changes of `sources`, keyed by entity id, in `(start, end]` in chunks of hours.

    A source is unavailable wherever the recorder has no reliable data. Before a replacement, its
    data comes from the entity in `predecessors`. A transient error, such as the RuntimeError of a
    stopped recorder, propagates unless `ignore_errors` is True.
    """
    earliest = end - MAX_HISTORY_AGE
    replacement_times = {
        predecessor.replaced_at
        for predecessor in predecessors
        if earliest < predecessor.replaced_at
    }
    boundaries = sorted(time for time in replacement_times if start < time < end)
    position = start
    try:
        for period in pairwise([start, *boundaries, end]):
            recorded = _select_recorded_sources(hass, sources, predecessors, period[1])
            # After a replacement every source is reinitialized, so a differing state is no edge.
            continued = recorded.values() if period[0] == start else ()
            missing = [source for source in sources.values() if source not in continued]
            position = period[0]
            yield [(position, source.key, None) for source in missing], position
            if recorded:
                chunks = _async_read_period(hass, recorded, period, earliest, period[0] > start)
                async for changes, position in chunks:
                    yield changes, position
    except Exception as err:
        if not ignore_errors and not isinstance(err, _PERMANENT_ERRORS):
            raise
        LOGGER.warning(
            "The recorder cannot be read (%s), so the unread history counts as missing data",
            type(err).__name__,
        )
        yield _mark_unavailable(sources, position), position


def _select_recorded_sources(
    hass: HomeAssistant,
    sources: dict[str, InputSource],
    predecessors: Sequence[Predecessor],
    time: float,
) -> dict[str, InputSource]:
    """Return `sources` by the entity id that provided their data just before `time`."""
    replaced_ids = {
        predecessor.successor_key: predecessor.entity_id
        for predecessor in reversed(predecessors)
        if time <= predecessor.replaced_at
    }
    current = {id_: source for id_, source in sources.items() if source.key not in replaced_ids}
    replaced = {replaced_ids[s.key]: s for s in sources.values() if s.key in replaced_ids}
    return {id_: source for id_, source in (current | replaced).items() if is_recorded(hass, id_)}


def _mark_unavailable(sources: dict[str, InputSource], time: float) -> list[Change]:
    return [(time, source.key, None) for source in sources.values()]


async def _async_read_period(
    hass: HomeAssistant,
    sources: dict[str, InputSource],
    period: Interval,
    earliest: float,
    include_initial: bool,
) -> HistoryChunks:
    """Yield the changes in `period` from `earliest` on, with recorder outages as unavailable.

    The initial states are included if `include_initial` is True or the history starts late.
    """
    recorder = get_instance(hass)
    run = recorder.async_add_executor_job
    internals = await async_import_internals(hass)
    is_stalled = not recorder.enabled
    try:
        async with asyncio.timeout(_COMMIT_TIMEOUT):
            await recorder.async_block_till_done()
    except TimeoutError:
        is_stalled = True
    period_start, end = period
    oldest_time, shutdowns = await run(internals.read_shutdowns, hass, period_start, end)
    start = max(period_start, oldest_time - _QUERY_MARGIN, earliest)
    outages: list[Interval] = await run(
        internals.find_outages, hass, list(sources), start, end, is_stalled
    )
    # A restart records every state again. After any other outage the states must be queried.
    recovery_times = [
        outage_end
        for outage_start, outage_end in outages
        if not any(outage_start <= shutdown <= outage_end for shutdown in shutdowns)
    ]
    stop_times = sorted(shutdowns + [outage_start for outage_start, _ in outages])
    parsers = {entity_id: source.create_parser() for entity_id, source in sources.items()}
    if include_initial or start > period_start:
        include_initial = True
        yield _mark_unavailable(sources, period_start), period_start
    else:
        # The engine has these states, but a parser may need the previous attributes.
        stateful = {id_: parser for id_, parser in parsers.items() if parser.needs_attributes}
        _parse_rows(await run(_query_rows, hass, stateful, start, start, True), parsers)
    while start < end:
        chunk_end = min(end, start + _CHUNK_DURATION)
        rows = await run(_query_rows, hass, parsers, start, chunk_end, include_initial)
        while stop_times and stop_times[0] <= chunk_end:
            time = max(start, stop_times.pop(0))
            rows += [_StateRow(time, entity_id, STATE_UNAVAILABLE, {}) for entity_id in parsers]
        while recovery_times and recovery_times[0] <= chunk_end:
            time = recovery_times.pop(0)
            rows += await run(_query_rows, hass, parsers, time, time, True)
        yield await run(_parse_rows, rows, parsers), chunk_end
        start = chunk_end
        include_initial = False


def _parse_rows(rows: list[_StateRow], parsers: dict[str, StateParser]) -> list[Change]:
    """Parse `rows` in chronological order with `parsers`, which are keyed by entity id."""
    changes: list[Change] = []
    for time, entity_id, state, attributes, is_initial in sorted(rows, key=attrgetter("time")):
        parser = parsers[entity_id]
        if is_initial:
            changes.append((time, parser.key, parser.parse_initial(time, state, attributes)))
        else:
            changes += parser.parse_change(time, state, attributes)
    return changes


def _query_rows(
    hass: HomeAssistant,
    parsers: dict[str, StateParser],
    start: float,
    end: float,
    include_initial: bool,
) -> list[_StateRow]:
    """Return the states in `(start, end]`, and those at `start` if `include_initial` is True."""
    rows = []
    for with_attributes in {parser.needs_attributes for parser in parsers.values()}:
        # The recorder excludes both endpoints, so the query is slightly wider.
        states_by_entity = history.get_significant_states(
            hass,
            dt_util.utc_from_timestamp(start - _QUERY_MARGIN),
            dt_util.utc_from_timestamp(end + _QUERY_MARGIN),
            [id_ for id_, parser in parsers.items() if parser.needs_attributes == with_attributes],
            include_start_time_state=include_initial,
            significant_changes_only=not with_attributes,
            no_attributes=not with_attributes,
            compressed_state_format=True,
        )
        for entity_id, states in states_by_entity.items():
            for row in cast("list[dict[str, Any]]", states):
                time = row[COMPRESSED_STATE_LAST_UPDATED]
                if time <= end and (time > start or include_initial):
                    state = row[COMPRESSED_STATE_STATE] or ""
                    attributes = row.get(COMPRESSED_STATE_ATTRIBUTES, {})
                    rows.append(
                        _StateRow(max(time, start), entity_id, state, attributes, time <= start)
                    )
    return rows
