"""Suggest a dwelling's sources from entity names, areas and history."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import StrEnum, auto
from functools import cached_property
import re

from ..preprocessing.state_parsers import slugify
from . import name_patterns
from .history_statistics import (
    Histories,
    arrivals_match_doors,
    compute_on_fraction,
    count_absences,
    get_onset_times,
)

_MOTION_CLASSES = ("motion", "occupancy", "presence")
_DOOR_CLASSES = ("door", "opening", "garage_door")
_MIN_ABSENCE_COUNT = 3
_MIN_OPENING_COUNT = 10
_MIN_RESIDENT_HOME_FRACTION = 0.4
_MAX_GUEST_HOME_FRACTION = 0.2


class ExclusionReason(StrEnum):
    """Why a candidate entity is not suggested. The values are parts of translation keys."""

    OUTDOORS = auto()
    DOORBELL_MOTION = auto()
    NO_AREA = auto()
    TWIN = auto()
    INNER_DOOR = auto()
    NEVER_EMPTIES = auto()
    UNCLEAR_DOOR = auto()
    GROUP = auto()
    OTHER_DWELLING = auto()


@dataclass(frozen=True)
class EntityInfo:
    """The metadata of a candidate entity. One with an `exclusion_reason` is never suggested."""

    id: str
    name: str = ""
    device_class: str | None = None
    area: str | None = None
    device: str | None = None
    exclusion_reason: ExclusionReason | None = None

    @property
    def domain(self) -> str:
        return self.id.partition(".")[0]

    @cached_property
    def slugs(self) -> tuple[str, str]:
        return self.id.partition(".")[2], slugify(self.name)

    def matches_name(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.slugs))

    def matches_area(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(slugify(self.area or "")))


class SourceKind(StrEnum):
    """The role that an entity's domain, device class and name indicate."""

    MOTION = auto()
    CONTACT = auto()
    LOCK = auto()
    DOORBELL = auto()
    COUNTER = auto()
    VACUUM = auto()
    PERSON = auto()
    TAG = auto()


def classify_entity(entity: EntityInfo) -> SourceKind | None:
    """Return the kind of source that `entity` is, or None if it is not a source."""
    if entity.domain == "binary_sensor":
        return _classify_binary_sensor(entity)
    kinds = {
        "event": {"motion": SourceKind.MOTION, "doorbell": SourceKind.DOORBELL}.get(
            entity.device_class or ""
        ),
        "lock": None if entity.matches_name(name_patterns.NOT_A_DOORWAY) else SourceKind.LOCK,
        "vacuum": SourceKind.VACUUM,
        "person": SourceKind.PERSON,
        "tag": SourceKind.TAG if entity.matches_name(name_patterns.VISITOR) else None,
    }
    is_counter = entity.matches_name(name_patterns.COUNT) and not entity.matches_name(
        name_patterns.PARTIAL_COUNT
    )
    return (
        SourceKind.COUNTER if is_counter and entity.domain == "sensor" else kinds.get(entity.domain)
    )


def _classify_binary_sensor(entity: EntityInfo) -> SourceKind | None:
    device_class = entity.device_class
    # Some manufacturers give the doorbell button the device class `occupancy`.
    is_doorbell = entity.matches_name(name_patterns.DOORBELL) and entity.matches_name(
        name_patterns.RING
    )
    if (
        is_doorbell
        and device_class in (None, "occupancy", "sound")
        and not entity.matches_name(name_patterns.MOTION)
    ):
        return SourceKind.DOORBELL
    if device_class in _MOTION_CLASSES:
        return SourceKind.MOTION
    if device_class is None:
        if entity.matches_name(name_patterns.DIAGNOSTIC):
            return None
        if entity.matches_name(name_patterns.MOTION):
            return SourceKind.MOTION
    has_door_name = (
        device_class is None
        and entity.matches_name(name_patterns.DOOR)
        and not entity.matches_name(name_patterns.DOORBELL)
    )
    is_door = has_door_name or device_class in _DOOR_CLASSES
    return (
        SourceKind.CONTACT
        if is_door and not entity.matches_name(name_patterns.NOT_A_DOORWAY)
        else None
    )


def infer_entity_info(entity_id: str) -> EntityInfo:
    """Return the metadata of an exported entity that has only an id.

    It is assumed to be a motion sensor unless the id indicates another type.
    """
    patterns = (
        name_patterns.DIAGNOSTIC,
        name_patterns.DOOR,
        name_patterns.DOORBELL,
        re.compile("window"),
    )
    is_other_type = any(pattern.search(entity_id.partition(".")[2]) for pattern in patterns)
    return EntityInfo(
        entity_id, "", None if is_other_type else "motion", name_patterns.infer_room_name(entity_id)
    )


@dataclass
class SourceSuggestions:
    """The suggested entity ids by role, and the excluded ones with their reasons."""

    rooms: dict[str, list[str]] = field(default_factory=dict)
    doors: list[str] = field(default_factory=list)
    doorbells: list[str] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    vacuums: list[str] = field(default_factory=list)
    persons: list[str] = field(default_factory=list)
    guests: list[str] = field(default_factory=list)
    excluded: dict[str, ExclusionReason] = field(default_factory=dict)


def suggest_sources(
    entities: Iterable[EntityInfo], histories: Histories | None = None, time_zone: tzinfo = UTC
) -> SourceSuggestions:
    """Return the suggested sources among `entities`.

    In `histories`, a person's state is on while they are in the dwelling's zone.
    """
    proposal = SourceSuggestions()
    histories = histories or {}
    entities_by_kind: dict[SourceKind, list[EntityInfo]] = {kind: [] for kind in SourceKind}
    for entity in sorted(entities, key=lambda candidate: candidate.id):
        if (kind := classify_entity(entity)) and entity.exclusion_reason:
            proposal.excluded[entity.id] = entity.exclusion_reason
        elif kind:
            entities_by_kind[kind].append(entity)
    _add_rooms(proposal, entities_by_kind[SourceKind.MOTION], entities_by_kind[SourceKind.DOORBELL])
    sensors = [sensor for room in proposal.rooms.values() for sensor in room]
    # A lock reports before its door's contact, so locks and contacts are evaluated separately.
    for doors in (entities_by_kind[SourceKind.CONTACT], entities_by_kind[SourceKind.LOCK]):
        absence_counts = count_absences((door.id for door in doors), sensors, histories, time_zone)
        _add_entrances(proposal, doors, absence_counts, histories)
    doorbells = sorted(
        entities_by_kind[SourceKind.DOORBELL], key=lambda doorbell: doorbell.domain != "event"
    )
    proposal.doorbells = _select_first_per_group(
        (doorbell.device or doorbell.id, doorbell.id) for doorbell in doorbells
    )
    proposal.counters = _select_first_per_group(
        (candidate.area, candidate.id)
        for candidate in entities_by_kind[SourceKind.COUNTER]
        if candidate.area in proposal.rooms
    )
    proposal.vacuums = [candidate.id for candidate in entities_by_kind[SourceKind.VACUUM]]
    _add_people(proposal, entities_by_kind[SourceKind.PERSON], histories)
    proposal.guests += [tag.id for tag in entities_by_kind[SourceKind.TAG]]
    return proposal


def _select_first_per_group(pairs: Iterable[tuple[str | None, str]]) -> list[str]:
    """Return the first entity id of each group in the (group, entity id) `pairs`, sorted."""
    return sorted(dict(reversed(list(pairs))).values())


def _add_rooms(
    proposal: SourceSuggestions, sensors: list[EntityInfo], doorbells: list[EntityInfo]
) -> None:
    """Assign indoor motion `sensors` to the rooms of their areas, and exclude the others."""
    doorbell_devices = {doorbell.device for doorbell in doorbells} - {None}
    binary_sensor_devices = {sensor.device for sensor in sensors if sensor.domain != "event"} - {
        None
    }
    for sensor in sensors:
        if sensor.device in doorbell_devices or sensor.matches_name(name_patterns.DOORBELL):
            proposal.excluded[sensor.id] = ExclusionReason.DOORBELL_MOTION
        elif sensor.matches_area(name_patterns.OUTDOORS) or sensor.matches_name(
            name_patterns.OUTDOORS
        ):
            proposal.excluded[sensor.id] = ExclusionReason.OUTDOORS
        elif sensor.area is None:
            proposal.excluded[sensor.id] = ExclusionReason.NO_AREA
        elif sensor.domain == "event" and sensor.device in binary_sensor_devices:
            proposal.excluded[sensor.id] = ExclusionReason.TWIN
        else:
            proposal.rooms.setdefault(sensor.area, []).append(sensor.id)


def _add_entrances(
    proposal: SourceSuggestions,
    doors: list[EntityInfo],
    absence_counts: Counter[str],
    histories: Histories,
) -> None:
    """Add the `doors` that are entrances by name or by `absence_counts`, and exclude the others.

    A location in the hall is enough only if no door is named as the main entrance.
    """
    confirmed_entrances = {
        door for door, count in absence_counts.items() if count >= _MIN_ABSENCE_COUNT
    }
    has_main_entrance = any(door.matches_name(name_patterns.MAIN_ENTRANCE) for door in doors)
    for door in doors:
        has_entrance_name = door.matches_name(name_patterns.MAIN_ENTRANCE) or door.matches_name(
            name_patterns.OTHER_ENTRANCE
        )
        in_hall = door.matches_name(name_patterns.HALL) or door.matches_area(name_patterns.HALL)
        # A lock outside the monitored rooms may belong to a car.
        is_only_door = len(doors) == 1 and (door.domain != "lock" or door.area in proposal.rooms)
        is_used = len(get_onset_times(histories.get(door.id, ()))) >= _MIN_OPENING_COUNT
        if door.matches_name(name_patterns.PRIVATE_ROOM):
            proposal.excluded[door.id] = ExclusionReason.INNER_DOOR
        elif has_entrance_name or door.id in confirmed_entrances:
            proposal.doors.append(door.id)
        elif door.matches_name(name_patterns.INNER_ROOM):
            proposal.excluded[door.id] = ExclusionReason.INNER_DOOR
        elif confirmed_entrances and is_used and not absence_counts[door.id]:
            proposal.excluded[door.id] = ExclusionReason.NEVER_EMPTIES
        elif is_only_door or (in_hall and not has_main_entrance):
            proposal.doors.append(door.id)
        else:
            proposal.excluded[door.id] = ExclusionReason.UNCLEAR_DOOR


def _add_people(
    proposal: SourceSuggestions, people: list[EntityInfo], histories: Histories
) -> None:
    """Classify `people` as residents or guests by the fraction of time that they are home.

    Only history can decide this, because the installation's users may live elsewhere.
    """
    until = max((changes[-1][0] for changes in histories.values() if changes), default=0.0)
    for person in people:
        if arrivals_match_doors(person.id, proposal.doors, histories):
            home_fraction = compute_on_fraction(histories[person.id], until)
            if home_fraction >= _MIN_RESIDENT_HOME_FRACTION:
                proposal.persons.append(person.id)
            elif home_fraction <= _MAX_GUEST_HOME_FRACTION:
                proposal.guests.append(person.id)
