"""Discover a dwelling's sources to prefill the set-up form."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from itertools import count

from homeassistant.const import ATTR_DEVICE_CLASS, ATTR_ENTITY_ID, CONF_NAME, CONF_SENSORS
from homeassistant.core import HomeAssistant, State
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import entity_registry as er
from homeassistant.util import dt as dt_util

from ..const import (
    CONF_COUNTERS,
    CONF_DOORBELLS,
    CONF_DOORS,
    CONF_GUESTS,
    CONF_IGNORE,
    CONF_PERSON,
    CONF_RESIDENTS,
    CONF_ROOMS,
    DOMAIN,
    MIN_ROOMS,
)
from ..engine.config import MAX_RESIDENTS
from ..engine.discovery import suggestions as heuristics
from ..engine.discovery.history_statistics import Histories
from ..engine.discovery.suggestions import (
    EntityInfo,
    ExclusionReason,
    SourceKind,
    SourceSuggestions,
    classify_entity,
)
from ..engine.preprocessing.frames import Change
from ..engine.units import DAY
from ..localization import Translator
from ..sources.recorder import async_read_history
from ..sources.state_parsers import create_source
from .options import get_entity_name, read_entity_ids
from .validation import FormData, format_name_list

_DOMAINS = ("binary_sensor", "event", "lock", "person", "sensor", "tag", "vacuum")
_KINDS_NEEDING_HISTORY = (SourceKind.MOTION, SourceKind.CONTACT, SourceKind.LOCK, SourceKind.PERSON)
_HISTORY_DURATION = 10 * DAY
_RECORDER_TIMEOUT = 8
"""Seconds to wait for the recorder. After that, discovery uses the history read so far."""


def suggest_sources_by_name(hass: HomeAssistant) -> FormData:
    """Return form data that is suggested from names and areas, without history."""
    return _convert_to_form(heuristics.suggest_sources(_get_candidates(hass)))


async def async_suggest_sources(hass: HomeAssistant) -> tuple[FormData, str]:
    """Return form data that is suggested with recorder history, and remarks in Markdown."""
    entities = _get_candidates(hass)
    histories = await _async_read_histories(hass, entities)
    proposal = await hass.async_add_executor_job(
        heuristics.suggest_sources, entities, histories, dt_util.get_default_time_zone()
    )
    return _convert_to_form(proposal), await _async_format_remarks(hass, proposal)


def get_unused_title(hass: HomeAssistant) -> str:
    """Return the location name, with the lowest unused number from 2 if entries exist."""
    name = hass.config.location_name
    entries = hass.config_entries.async_entries(DOMAIN)
    if not entries:
        return name
    used_titles = {entry.title for entry in entries}
    return next(title for number in count(2) if (title := f"{name} {number}") not in used_titles)


def _convert_to_form(proposal: SourceSuggestions) -> FormData:
    rooms = sorted(proposal.rooms.items())
    persons = proposal.persons[:MAX_RESIDENTS]
    return {
        CONF_ROOMS: [{CONF_NAME: name, CONF_SENSORS: sensors} for name, sensors in rooms],
        CONF_DOORS: proposal.doors,
        CONF_DOORBELLS: proposal.doorbells,
        CONF_COUNTERS: proposal.counters,
        CONF_IGNORE: proposal.vacuums,
        CONF_RESIDENTS: max(1, len(persons)),
        CONF_PERSON: persons,
        CONF_GUESTS: proposal.guests,
    }


def _get_candidates(hass: HomeAssistant) -> list[EntityInfo]:
    """Return the candidate entities: all but our own, `mobile_app`'s and those with a category."""
    registry = er.async_get(hass)
    areas = ar.async_get(hass)
    used_entity_ids = {
        entity_id
        for entry in hass.config_entries.async_entries(DOMAIN)
        for entity_id in read_entity_ids(hass, entry.options).values()
    }

    def get_exclusion_reason(state: State) -> ExclusionReason | None:
        if state.entity_id in used_entity_ids:
            return ExclusionReason.OTHER_DWELLING
        return ExclusionReason.GROUP if ATTR_ENTITY_ID in state.attributes else None

    candidates = []
    for state in hass.states.async_all(_DOMAINS):
        entity = registry.async_get(state.entity_id)
        if entity and (entity.platform in (DOMAIN, "mobile_app") or entity.entity_category):
            continue
        area_id = er.async_get_effective_area_id(hass, entity) if entity else None
        area = areas.async_get_area(area_id) if area_id else None
        registered_class = (entity.device_class or entity.original_device_class) if entity else None
        candidates.append(
            EntityInfo(
                state.entity_id,
                state.name,
                state.attributes.get(ATTR_DEVICE_CLASS, registered_class),
                area.name if area else None,
                entity.device_id if entity else None,
                get_exclusion_reason(state),
            )
        )
    return candidates


async def _async_read_histories(hass: HomeAssistant, entities: list[EntityInfo]) -> Histories:
    """Return the recorded state changes of the `entities` whose role depends on history."""
    sources = {
        entity.id: create_source(entity.id, entity.id)
        for entity in entities
        if not entity.exclusion_reason and classify_entity(entity) in _KINDS_NEEDING_HISTORY
    }
    histories: dict[str, list[Change]] = defaultdict(list)
    now = dt_util.utcnow().timestamp()
    with suppress(TimeoutError):
        async with asyncio.timeout(_RECORDER_TIMEOUT):
            async for changes, _ in async_read_history(
                hass, sources, now - _HISTORY_DURATION, now, ignore_errors=True
            ):
                for change in changes:
                    histories[change[1]].append(change)
    return histories


async def _async_format_remarks(hass: HomeAssistant, proposal: SourceSuggestions) -> str:
    """Return Markdown that lists what `proposal` lacks and which entities it excludes."""
    translate = (await Translator.async_load(hass, hass.config.language)).translate
    problems = {"few_rooms": len(proposal.rooms) < MIN_ROOMS, "no_entrance": not proposal.doors}
    paragraphs = [translate(f"proposal_{key}") for key, applies in problems.items() if applies]
    names = defaultdict(list)
    for entity_id, reason in proposal.excluded.items():
        names[reason].append(get_entity_name(hass, entity_id))
    lines = [
        "- " + translate(f"proposal_{reason}", names=format_name_list(names[reason]))
        for reason in ExclusionReason
        if reason in names
    ]
    if lines:
        paragraphs += [translate("proposal_left_out"), "\n".join(lines)]
    return "\n\n".join(paragraphs)
