"""Creates and deletes the repair issues of a dwelling."""

from collections.abc import Callable

from homeassistant.config_entries import (
    SIGNAL_CONFIG_ENTRY_CHANGED,
    ConfigEntry,
    ConfigEntryChange,
)
from homeassistant.const import CONF_NAME, CONF_SENSORS, STATE_UNAVAILABLE, Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import issue_registry as ir
from homeassistant.helpers.dispatcher import async_dispatcher_connect

from ..config.discovery import suggest_sources_by_name
from ..config.options import get_entity_name, read_entity_ids
from ..config.validation import convert_options_to_form
from ..const import CONF_DOORS, CONF_ROOMS, DOMAIN, MIN_ROOMS
from ..engine.config import Layout
from ..engine.detectors.base import TrainingStatus
from ..engine.preprocessing.faults import Fault, FaultKind
from ..engine.units import DAY, HOUR
from ..sources.recorder import read_predecessors
from ..sources.zone import async_resolve_zone
from .clock import get_timestamp


@callback
def async_find_new_sensors(
    hass: HomeAssistant, entry: ConfigEntry, has_issue: Callable[[str], bool] = lambda _: False
) -> dict[str, str | None]:
    """Return the room name for each new sensor by registry id, or None for an entrance.

    A sensor that existed when the options were last saved was omitted on purpose, unless
    `has_issue` returns True for its registry id.
    """
    registry = er.async_get(hass)
    new_entities = [
        entity
        for entity in map(registry.async_get, hass.states.async_entity_ids(Platform.BINARY_SENSOR))
        if entity and (entity.created_at > entry.modified_at or has_issue(entity.id))
    ]
    rooms_by_area = _map_areas_to_rooms(hass, entry) if new_entities else {}
    candidates = [
        (entity, rooms_by_area[area_id])
        for entity in new_entities
        if (area_id := er.async_get_effective_area_id(hass, entity)) in rooms_by_area
    ]
    if not candidates:
        return {}
    discovered = suggest_sources_by_name(hass)
    motion_sensors = {sensor for room in discovered[CONF_ROOMS] for sensor in room[CONF_SENSORS]}
    return {
        entity.id: room if entity.entity_id in motion_sensors else None
        for entity, room in candidates
        if entity.entity_id in motion_sensors or entity.entity_id in discovered[CONF_DOORS]
    }


def _map_areas_to_rooms(hass: HomeAssistant, entry: ConfigEntry) -> dict[str | None, str]:
    """Return room names by area id: the area with a room's name, and the areas of its sensors."""
    entity_registry = er.async_get(hass)
    area_registry = ar.async_get(hass)
    by_name: dict[str | None, str] = {}
    by_sensor: dict[str | None, str] = {}
    for room in convert_options_to_form(hass, entry.options)[CONF_ROOMS]:
        if area := area_registry.async_get_area_by_name(room[CONF_NAME]):
            by_name[area.id] = room[CONF_NAME]
        for entity in filter(None, map(entity_registry.async_get, room[CONF_SENSORS])):
            if area_id := er.async_get_effective_area_id(hass, entity):
                by_sensor.setdefault(area_id, room[CONF_NAME])
    return by_sensor | by_name


ISSUE_CROWDED = "crowded"
ISSUE_NEEDS_DIARY = "needs_diary"
ISSUE_NEW_DOOR = "new_door"
ISSUE_NEW_SENSOR = "new_sensor"
ISSUE_SOURCE_DELETED = "source_deleted"
ISSUE_STORE_MISMATCH = "store_mismatch"
ISSUE_ZONE_DELETED = "zone_deleted"
STORE_ISSUES = ("store_damaged", "store_newer", ISSUE_STORE_MISMATCH)
_FIXABLE_ENTRY_ISSUES = (ISSUE_CROWDED, ISSUE_NEEDS_DIARY, ISSUE_STORE_MISMATCH, ISSUE_ZONE_DELETED)
_PERIODIC_ISSUE_PREFIXES = (
    "source_",
    "too_few_rooms",
    ISSUE_CROWDED,
    ISSUE_NEEDS_DIARY,
    ISSUE_NEW_DOOR,
    ISSUE_NEW_SENSOR,
    ISSUE_ZONE_DELETED,
)
_TOTAL_OUTAGE_THRESHOLD = 3 * HOUR
_SENSOR_OUTAGE_THRESHOLD = 12 * HOUR

type Problem = tuple[str, str]
"""An issue kind and a source key. The key is empty if the issue concerns the whole entry."""


@callback
def async_create_issue(
    hass: HomeAssistant, entry: ConfigEntry, kind: str, key: str = "", **placeholders: str
) -> str:
    """Create or update the issue of this `kind` for the source `key`, and return its id."""
    issue_id = _build_issue_id(entry, kind, key)
    ir.async_create_issue(
        hass,
        DOMAIN,
        issue_id,
        data={"entry_id": entry.entry_id, "kind": kind, "key": key},
        is_fixable=bool(key) or kind in _FIXABLE_ENTRY_ISSUES,
        is_persistent=kind == ISSUE_SOURCE_DELETED,  # It holds the only copy of the source's name.
        severity=ir.IssueSeverity.WARNING if key else ir.IssueSeverity.ERROR,
        translation_key=kind,
        translation_placeholders={"name": entry.title, **placeholders},
    )
    return issue_id


def _build_issue_id(entry: ConfigEntry, kind: str, key: str) -> str:
    return f"{entry.entry_id}_{kind}_{key}"


@callback
def async_delete_issues(
    hass: HomeAssistant, entry: ConfigEntry, kind_prefixes: tuple[str, ...] = ("",), *keep_ids: str
) -> None:
    """Delete the issues of `entry` whose kind starts with a given prefix, except `keep_ids`."""
    prefixes = tuple(f"{entry.entry_id}_{prefix}" for prefix in kind_prefixes)
    for domain, issue_id in list(ir.async_get(hass).issues):
        if domain == DOMAIN and issue_id.startswith(prefixes) and issue_id not in keep_ids:
            ir.async_delete_issue(hass, DOMAIN, issue_id)


@callback
def async_track_disabled_entries(hass: HomeAssistant) -> None:
    """Delete an entry's issues when it is disabled. After a failed setup there is no unload."""

    @callback
    def handle_entry_change(_: ConfigEntryChange, entry: ConfigEntry) -> None:
        if entry.domain == DOMAIN and entry.disabled_by:
            async_delete_issues(hass, entry)

    async_dispatcher_connect(hass, SIGNAL_CONFIG_ENTRY_CHANGED, handle_entry_change)


class IssueMonitor:
    """Maintains the repair issues of a loaded entry."""

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry, layout: Layout) -> None:
        self._hass = hass
        self._entry = entry
        self._layout = layout
        self._registry = er.async_get(hass)
        self._started_at = get_timestamp()
        self._last_names: dict[str, str] = {}
        """The name of each source when it last existed, by key."""
        self._record_names(read_entity_ids(hass, entry.options))

    @callback
    def async_update_issues(
        self, entity_ids: dict[str, str], faults: list[Fault], training: TrainingStatus | None
    ) -> None:
        """Create an issue for each current problem, and delete the resolved ones."""
        layout = self._layout
        self._record_names(entity_ids)
        deleted = {key for key, id_ in entity_ids.items() if not self._entity_exists(id_)}
        problems = [(ISSUE_SOURCE_DELETED, key) for key in deleted]
        required = {*layout.sensors, *layout.doors} - deleted
        problems += self._find_outages({key: entity_ids[key] for key in required})
        problems += [
            (
                ISSUE_CROWDED if fault.kind is FaultKind.CROWDED else f"source_{fault.kind}",
                fault.source or "",
            )
            for fault in faults
            if fault.source not in deleted and not self._is_inherited_silence(fault, entity_ids)
        ]
        room_count = sum(not deleted.issuperset(room.sensors) for room in layout.rooms)
        if room_count < MIN_ROOMS or 2 * room_count < len(layout.rooms):
            problems.append(("too_few_rooms", ""))
        if training and training.needs == "diary":
            problems.append((ISSUE_NEEDS_DIARY, ""))
        uses_zone = layout.persons or layout.known_visitors
        if uses_zone and not async_resolve_zone(self._hass, self._entry).exists:
            problems.append((ISSUE_ZONE_DELETED, ""))
        issue_ids = [
            self._create_issue(kind, key, entity_ids.get(key, "")) for kind, key in problems
        ]
        issue_ids += self._create_new_sensor_issues()
        async_delete_issues(self._hass, self._entry, _PERIODIC_ISSUE_PREFIXES, *issue_ids)

    @callback
    def async_update_storage_issue(self, failing: bool) -> None:
        """Create the `cannot_save` issue while writes are `failing`, and delete it otherwise."""
        if failing:
            async_create_issue(self._hass, self._entry, "cannot_save")
        else:
            async_delete_issues(self._hass, self._entry, ("cannot_save",))

    def _find_outages(self, entity_ids: dict[str, str]) -> list[Problem]:
        """Return the problems for unavailable sources.

        A restart resets `last_changed`, so an outage that already has an issue needs no threshold.
        """
        durations: dict[str, float] = {}
        for key, entity_id in entity_ids.items():
            state = self._hass.states.get(entity_id)
            if state is None or state.state == STATE_UNAVAILABLE:
                since = state.last_changed_timestamp if state else self._started_at
                durations[key] = get_timestamp() - since
        motion_outages = [durations.get(k, -1) for k in self._layout.sensors if k in entity_ids]
        threshold = 0 if self._has_issue("source_down") else _TOTAL_OUTAGE_THRESHOLD
        all_down = min(motion_outages, default=-1) >= threshold
        problems = [("source_down", "")] if all_down else []
        return problems + [
            ("source_unavailable", key)
            for key, duration in durations.items()
            if self._has_issue("source_unavailable", key)
            or (duration > _SENSOR_OUTAGE_THRESHOLD and not all_down)
        ]

    def _is_inherited_silence(self, fault: Fault, entity_ids: dict[str, str]) -> bool:
        """Return whether `fault` is the silence of a sensor that was replaced in the last day."""
        if fault.kind is not FaultKind.SILENT or fault.source is None:
            return False
        installation_times = [
            predecessor.replaced_at
            for predecessor in read_predecessors(self._hass, self._entry)
            if predecessor.successor_key == fault.source
        ]
        if entity := self._registry.async_get(entity_ids[fault.source]):
            installation_times.append(entity.created_at.timestamp())
        return any(get_timestamp() - time < DAY for time in installation_times)

    def _create_new_sensor_issues(self) -> list[str]:
        def has_issue(key: str) -> bool:
            return self._has_issue(ISSUE_NEW_SENSOR, key) or self._has_issue(ISSUE_NEW_DOOR, key)

        return [
            self._create_issue(
                ISSUE_NEW_SENSOR if room else ISSUE_NEW_DOOR,
                key,
                er.async_validate_entity_id(self._registry, key),
                room=room or "",
            )
            for key, room in async_find_new_sensors(self._hass, self._entry, has_issue).items()
        ]

    def _create_issue(self, kind: str, key: str, entity_id: str, **placeholders: str) -> str:
        if kind == ISSUE_SOURCE_DELETED:
            name = self._describe_deleted_source(key, entity_id)
        else:
            name = get_entity_name(self._hass, entity_id)
        return async_create_issue(
            self._hass, self._entry, kind, key, entity_id=entity_id, sensor=name, **placeholders
        )

    def _record_names(self, entity_ids: dict[str, str]) -> None:
        self._last_names |= {
            key: get_entity_name(self._hass, entity_id)
            for key, entity_id in entity_ids.items()
            if self._entity_exists(entity_id)
        }

    def _describe_deleted_source(self, key: str, entity_id: str) -> str:
        """Return the last known name of a deleted source, with its room if it has one."""
        issue_id = _build_issue_id(self._entry, ISSUE_SOURCE_DELETED, key)
        issue = ir.async_get(self._hass).async_get_issue(DOMAIN, issue_id)
        if issue and issue.translation_placeholders:
            return issue.translation_placeholders["sensor"]
        name = get_entity_name(self._hass, entity_id)
        # A disabled source is still registered, under its current name.
        if not self._registry.async_get(entity_id):
            name = self._last_names.get(key, name)
        room = next((room.name for room in self._layout.rooms if key in room.sensors), None)
        return f"{name} ({room})" if room else name

    def _has_issue(self, kind: str, key: str = "") -> bool:
        """Return whether the issue is registered, which includes one from before a restart."""
        return (DOMAIN, _build_issue_id(self._entry, kind, key)) in ir.async_get(self._hass).issues

    def _entity_exists(self, entity_id: str) -> bool:
        if entity := self._registry.async_get(entity_id):
            return not entity.disabled
        return self._hass.states.get(entity_id) is not None
