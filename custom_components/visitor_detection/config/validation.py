"""Validates the set-up and options forms, and converts between form data and options."""

from collections import Counter
from collections.abc import Callable
import re
from typing import Any

from homeassistant.const import CONF_CODE, CONF_METHOD, CONF_NAME, CONF_SENSORS
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import entity_registry as er

from ..const import (
    CONF_COUNTERS,
    CONF_DOORBELLS,
    CONF_DOORS,
    CONF_ENTITY_IDS,
    CONF_GUESTS,
    CONF_IGNORE,
    CONF_NAME_SOURCES,
    CONF_NEXT_CODE,
    CONF_PERSON,
    CONF_PLANS,
    CONF_RESIDENTS,
    CONF_RESIDENTS_CONFIRMED,
    CONF_ROOMS,
    CONF_ZONE,
    DOMAIN,
    MIN_ROOMS,
)
from ..engine.config import MAX_ROOMS, MAX_SENSORS
from ..engine.detectors import Method
from .options import Options, get_entity_name, read_entity_ids, read_layout, read_zone

_MAX_LISTED_NAMES = 6


def escape_markdown(name: str) -> str:
    """Return `name` on one line with its punctuation escaped, so that it renders as plain text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(name.split()))


def format_name_list(names: list[str]) -> str:
    """Return the first `_MAX_LISTED_NAMES` of `names`, escaped, and the count of the rest."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(map(escape_markdown, names[:_MAX_LISTED_NAMES])) + (
        f" (+{omitted_count})" if omitted_count > 0 else ""
    )


MAX_OTHER_SOURCES = 50
SOURCE_LISTS = (
    CONF_DOORS,
    CONF_DOORBELLS,
    CONF_COUNTERS,
    CONF_IGNORE,
    CONF_PERSON,
    CONF_GUESTS,
    CONF_PLANS,
)

type FormData = dict[str, Any]


class FormError(Exception):
    """An invalid form field, with the error's translation key and the invalid value."""

    def __init__(self, field: str, translation_key: str, invalid_value: object = "") -> None:
        super().__init__(translation_key)
        self.field = field
        self.translation_key = translation_key
        self.invalid_value = str(invalid_value)


def convert_options_to_form(hass: HomeAssistant, options: Options) -> FormData:
    """Return `options` as form data, with the current entity id of each source."""
    form = _map_sources(options, read_entity_ids(hass, options).__getitem__)
    return form | ({CONF_ZONE: read_zone(hass, options)} if CONF_ZONE in options else {})


def convert_form_to_options(
    hass: HomeAssistant, form: FormData, previous_options: Options
) -> dict[str, Any]:
    """Validate `form` and return it as options. Raises FormError.

    Sources keep their keys, and rooms their codes, from `previous_options`.
    """
    registry = er.async_get(hass)
    form = _map_sources(form, lambda source: er.async_resolve_entity_id(registry, source) or source)
    _validate_form(hass, form)
    keys = {entity_id: key for key, entity_id in read_entity_ids(hass, previous_options).items()}
    entity_ids: dict[str, str] = {}

    def assign_key(entity_id: str) -> str:
        entity = registry.async_get(entity_id)
        key = keys.get(entity_id) or (entity.id if entity else entity_id)
        entity_ids[key] = entity_id
        return key

    options = _map_sources(form, assign_key)
    if zone := registry.async_get(form.get(CONF_ZONE, "")):
        options[CONF_ZONE] = zone.id
    if options.get(CONF_RESIDENTS, 1) != previous_options.get(CONF_RESIDENTS, 1):
        options.pop(CONF_RESIDENTS_CONFIRMED, None)
    next_code = _assign_room_codes(options[CONF_ROOMS], previous_options)
    options |= {CONF_ENTITY_IDS: entity_ids, CONF_NEXT_CODE: next_code}
    name_sources = {
        key: entity_ids[key] for key in (*read_layout(options).locks, *options[CONF_GUESTS])
    }
    return options | {CONF_NAME_SOURCES: previous_options.get(CONF_NAME_SOURCES, {}) | name_sources}


def _map_sources(values: Options, convert: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of `values` with `convert` applied to each source, without duplicates."""

    def convert_all(sources: list[str] | str) -> list[str]:
        return list(dict.fromkeys(map(convert, cv.ensure_list(sources))))

    converted = {**values, **{field: convert_all(values.get(field, [])) for field in SOURCE_LISTS}}
    converted[CONF_ROOMS] = [
        {CONF_NAME: room[CONF_NAME].strip(), CONF_SENSORS: convert_all(room.get(CONF_SENSORS, []))}
        for room in values.get(CONF_ROOMS, [])
    ]
    return converted


def _validate_form(hass: HomeAssistant, form: FormData) -> None:
    """Raise FormError if `form` exceeds a limit, repeats an entity or uses one of our own."""
    rooms = form[CONF_ROOMS]
    registry = er.async_get(hass)
    sensors = [sensor for room in rooms for sensor in room[CONF_SENSORS]]
    if len(rooms) > MAX_ROOMS:
        raise FormError(CONF_ROOMS, "too_many_rooms", MAX_ROOMS)
    if len(sensors) > MAX_SENSORS:
        raise FormError(CONF_ROOMS, "too_many_entities", MAX_SENSORS)
    _validate_rooms(rooms)
    if duplicates := [sensor for sensor, count in Counter(sensors).items() if count > 1]:
        raise FormError(CONF_ROOMS, "sensor_in_two_rooms", get_entity_name(hass, duplicates[0]))
    _validate_people(hass, form)
    used_entity_ids: set[str] = set()
    for field, sources in ((CONF_ROOMS, sensors), *((key, form[key]) for key in SOURCE_LISTS)):
        if field != CONF_ROOMS and len(sources) > MAX_OTHER_SOURCES:
            raise FormError(field, "too_many_entities", MAX_OTHER_SOURCES)
        for entity_id in sources:
            if entity_id in used_entity_ids:
                raise FormError(field, "used_twice", get_entity_name(hass, entity_id))
            if (entity := registry.async_get(entity_id)) and entity.platform == DOMAIN:
                raise FormError(field, "own_entity", get_entity_name(hass, entity_id))
        used_entity_ids.update(sources)


def _validate_people(hass: HomeAssistant, form: FormData) -> None:
    """Raise FormError if there are more persons than residents, or a person is unusable."""
    persons = form[CONF_PERSON]
    if len(persons) > form.get(CONF_RESIDENTS, 1):
        raise FormError(CONF_PERSON, "more_persons_than_residents", len(persons))
    for person in persons:
        if (state := hass.states.get(person)) and state.attributes.get("device_trackers") == []:
            raise FormError(CONF_PERSON, "person_without_tracker", get_entity_name(hass, person))
    trackers = [tracker for person in persons for tracker in _get_device_trackers(hass, person)]
    for guest in form[CONF_GUESTS]:
        if guest in persons or guest in trackers:
            raise FormError(CONF_GUESTS, "resident_and_guest", get_entity_name(hass, guest))


def _get_device_trackers(hass: HomeAssistant, person: str) -> list[str]:
    state = hass.states.get(person)
    return list(state.attributes.get("device_trackers", ())) if state else []


def _validate_rooms(rooms: list[FormData]) -> None:
    """Raise FormError unless there are enough rooms, each with a unique name and a sensor."""
    names: set[str] = set()
    for room in rooms:
        name = room[CONF_NAME]
        if not name:
            raise FormError(CONF_ROOMS, "room_without_name")
        if name.casefold() in names:
            raise FormError(CONF_ROOMS, "room_twice", name)
        if not room[CONF_SENSORS]:
            raise FormError(CONF_ROOMS, "room_without_sensors", name)
        names.add(name.casefold())
    if len(rooms) < MIN_ROOMS:
        raise FormError(CONF_ROOMS, "too_few_rooms")


def _assign_room_codes(rooms: list[FormData], previous_options: Options) -> int:
    """Set each room's code in place, sort `rooms` by code, and return the next unused code.

    A room inherits the code of a previous room with the same sensors, else the same name, else a
    shared sensor. Other rooms get new odd codes.
    """
    unmatched_rooms = list(previous_options.get(CONF_ROOMS, []))
    max_code = max((room[CONF_CODE] for room in unmatched_rooms), default=-1)
    next_code: int = previous_options.get(CONF_NEXT_CODE, max_code + 2)
    match_rules: tuple[Callable[[FormData, FormData], bool], ...] = (
        lambda new, old: set(new[CONF_SENSORS]) == set(old[CONF_SENSORS]),
        lambda new, old: new[CONF_NAME].casefold() == old[CONF_NAME].casefold(),
        lambda new, old: not set(new[CONF_SENSORS]).isdisjoint(old[CONF_SENSORS]),
    )
    for is_match in match_rules:
        for room in rooms:
            match = next((old for old in unmatched_rooms if is_match(room, old)), None)
            if match is not None and CONF_CODE not in room:
                room[CONF_CODE] = match[CONF_CODE]
                unmatched_rooms.remove(match)
    for room in rooms:
        if CONF_CODE not in room:
            room[CONF_CODE] = next_code
            next_code = next_code + 2
    rooms.sort(key=lambda room: room[CONF_CODE])
    return next_code


type Confirmation = tuple[str, dict[str, str]]
"""The id of a confirmation step and its description placeholders."""


def find_confirmations(
    hass: HomeAssistant, options: Options, previous_options: Options
) -> list[Confirmation]:
    """Return the confirmations for what `options` adds to `previous_options`."""
    confirmations: list[Confirmation] = []
    added = _get_installed_entity_ids(hass, options) - _get_installed_entity_ids(
        hass, previous_options
    )
    for entry in hass.config_entries.async_entries(DOMAIN):
        if shared := sorted(added & _get_installed_entity_ids(hass, entry.options)):
            names = format_name_list([get_entity_name(hass, entity_id) for entity_id in shared])
            confirmations.append(
                ("shared", {"names": names, "dwelling": escape_markdown(entry.title)})
            )
    if options.get(CONF_METHOD) == Method.SVM != previous_options.get(CONF_METHOD):
        confirmations.append(("svm", {}))
    return confirmations


def _get_installed_entity_ids(hass: HomeAssistant, options: Options) -> set[str]:
    """Return the sources installed in the dwelling. Trackers and calendars may be shared."""
    layout = read_layout(options)
    entity_ids = read_entity_ids(hass, options)
    keys = (*layout.sensors, *layout.doors, *layout.doorbells, *layout.counters)
    return {entity_ids[key] for key in keys}
