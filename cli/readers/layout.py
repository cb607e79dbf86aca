"""Reads and validates the layout in home.json."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from difflib import get_close_matches
import json
from pathlib import Path
import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from visitor_detection.engine.config import (
    MAX_RESIDENTS,
    MAX_ROOMS,
    MAX_SENSORS,
    KnownVisitorSource,
    Layout,
    Room,
)

from ..errors import InputError, format_value
from .states import is_lock
from .table import check_size

MAX_MEGABYTES = 1
_KEYS = (
    *("time_zone", "rooms", "doors", "ignore", "doorbells"),
    *("counters", "residents", "persons", "guests"),
)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def parse_time_zone(name: object) -> tzinfo:
    """Return the IANA time zone `name`. Raises InputError."""
    try:
        return ZoneInfo(str(name).strip())
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            f"unknown time zone {format_value(name)}; use a name such as Europe/Berlin"
        ) from None


def build_layout(rooms: dict[str, list[str]], doors: Sequence[str], time_zone: tzinfo) -> Layout:
    """Return a validated layout. The room codes are 1, 3, 5, ... in the order of `rooms`."""
    if len(rooms) < 2:
        raise InputError(f"it takes at least 2 rooms with a motion sensor, not {len(rooms)}")
    if len(rooms) > MAX_ROOMS:
        raise InputError(f"{len(rooms)} rooms are past the limit of {MAX_ROOMS}")
    doors = tuple(dict.fromkeys(doors))
    layout = Layout(
        tuple(
            Room(_sanitize_name(name), 2 * index + 1, tuple(dict.fromkeys(sensors)))
            for index, (name, sensors) in enumerate(rooms.items())
        ),
        doors,
        time_zone,
        locks=tuple(filter(is_lock, doors)),
    )
    _validate_sources(layout)
    return layout


def _sanitize_name(name: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", name)


def _validate_sources(layout: Layout) -> None:
    """Raise InputError if there are too many sources, or one has two roles."""
    role_counts = Counter(layout.sources)
    if len(role_counts) > MAX_SENSORS:
        raise InputError(f"{len(role_counts)} sensors are past the limit of {MAX_SENSORS}")
    source, count = role_counts.most_common(1)[0]
    if count > 1:
        roles = [
            *((f"room {format_value(room.name)}", room.sensors) for room in layout.rooms),
            ("the doors", layout.doors),
            ('"ignore"', layout.ignore_sources),
            ('"doorbells"', layout.doorbells),
            ('"persons"', layout.persons),
            ('"counters"', layout.counters),
            *((f"guest {format_value(item.name)}", (item.key,)) for item in layout.known_visitors),
        ]
        names = " and in ".join(name for name, sources in roles if source in sources)
        raise InputError(f"{format_value(source)} is in {names}; keep it in one")


def read_layout(path: Path, doors: Sequence[str] | None, time_zone: tzinfo | None) -> Layout:
    """Read home.json. `doors` and `time_zone` override its values."""
    check_size(path, MAX_MEGABYTES)
    try:
        config = json.loads(path.read_bytes(), object_pairs_hook=_reject_duplicate_keys)
        return _parse_layout(config, doors, time_zone)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (InputError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _parse_layout(config: Any, doors: Sequence[str] | None, time_zone: tzinfo | None) -> Layout:
    if not isinstance(config, dict) or not isinstance(config.get("rooms"), dict):
        raise InputError('it needs "rooms": {"kitchen": ["binary_sensor.kitchen"], ...}')
    for key in config.keys() - _KEYS:
        if matches := get_close_matches(key.lower(), _KEYS - config.keys(), cutoff=0.8):
            raise InputError(f'{format_value(key)} must be spelt "{matches[0]}"')
    if time_zone is None and "time_zone" not in config:
        raise InputError('it needs a "time_zone", such as "Europe/Berlin"')
    rooms = {
        name: _parse_entity_ids(value, f"room {format_value(name)}")
        for name, value in config["rooms"].items()
    }
    if empty_rooms := [name for name, sensors in rooms.items() if not sensors]:
        raise InputError(f"room {format_value(empty_rooms[0])} has no sensor")

    def get_entity_ids(key: str) -> tuple[str, ...]:
        return tuple(_parse_entity_ids(config.get(key) or [], f'"{key}"'))

    layout = build_layout(
        rooms,
        get_entity_ids("doors") if doors is None else doors,
        time_zone or parse_time_zone(config["time_zone"]),
    )
    persons = get_entity_ids("persons")
    layout = replace(
        layout,
        ignore_sources=get_entity_ids("ignore"),
        doorbells=get_entity_ids("doorbells"),
        persons=persons,
        resident_count=_parse_resident_count(config.get("residents"), len(persons)),
        counters=_parse_counters(config.get("counters") or []),
        known_visitors=_parse_known_visitors(config.get("guests") or {}),
    )
    _validate_sources(layout)
    return layout


def _parse_counters(value: object) -> tuple[str, ...]:
    groups = value.values() if isinstance(value, dict) else [value]
    keys = (key for group in groups for key in _parse_entity_ids(group, '"counters"'))
    return tuple(dict.fromkeys(keys))


def _parse_resident_count(value: object, person_count: int) -> int:
    text = str(max(person_count, 1) if value is None else value).strip().removesuffix(".0")
    if text not in map(str, range(1, MAX_RESIDENTS + 1)):
        raise InputError(f'"residents" must be from 1 to {MAX_RESIDENTS}, not {format_value(text)}')
    if person_count > int(text):
        raise InputError(f'"persons" names {person_count} people, but "residents" is {text}')
    return int(text)


def _parse_known_visitors(value: object) -> tuple[KnownVisitorSource, ...]:
    if not isinstance(value, dict):
        raise InputError('"guests" must give names, such as {"Carer": "device_tracker.carer"}')
    return tuple(
        KnownVisitorSource(key, _sanitize_name(name))
        for name, entity_ids in value.items()
        for key in _parse_entity_ids(entity_ids, f"guest {format_value(name)}")
    )


def _parse_entity_ids(value: object, field_name: str) -> list[str]:
    """Return the distinct lower-case ids in a string or a list of strings."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise InputError(f"{field_name} must be a list of entity ids, not {format_value(value)}")
    return list(dict.fromkeys(item.strip().lower() for item in items))


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise InputError(f"{format_value(key)} is given twice")
    return dict(pairs)
