"""Fix flows for the repair issues."""

from typing import Any

from homeassistant.components.repairs import RepairsFlow, RepairsFlowResult
from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.const import CONF_ENTITY_ID, CONF_METHOD, CONF_NAME, CONF_SENSORS
from homeassistant.core import HomeAssistant, split_entity_id
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import issue_registry as ir
from homeassistant.helpers import selector
import probatio

from .config.options import Options, read_entity_ids, read_layout
from .config.validation import (
    FormData,
    FormError,
    convert_form_to_options,
    convert_options_to_form,
    escape_markdown,
)
from .const import (
    CONF_DOORS,
    CONF_RESIDENTS,
    CONF_RESIDENTS_CONFIRMED,
    CONF_ROOMS,
    CONF_ZONE,
    DOMAIN,
    MIN_ROOMS,
)
from .engine.config import MAX_RESIDENTS
from .engine.detectors import Method
from .engine.serialization import replace_key
from .runtime.clock import get_timestamp
from .runtime.issues import (
    ISSUE_CROWDED,
    ISSUE_NEEDS_DIARY,
    ISSUE_NEW_DOOR,
    ISSUE_NEW_SENSOR,
    ISSUE_STORE_MISMATCH,
    ISSUE_ZONE_DELETED,
    async_find_new_sensors,
)
from .sources.recorder import Predecessor, add_predecessor
from .storage.store import EntryStore

_FIELD_EQUIVALENT = "alike"
"""Whether the replacement is the same kind of sensor in the same position."""


class _EntryRepairFlow(RepairsFlow):
    """Base class for the flows that repair one config entry."""

    def __init__(self, entry: ConfigEntry, key: str, placeholders: dict[str, str]) -> None:
        self._entry = entry
        self._key = key
        self._placeholders = placeholders

    @property
    def _escaped_placeholders(self) -> dict[str, str]:
        """The placeholders with Markdown escaped, because they contain user-defined names."""
        return {name: escape_markdown(text) for name, text in self._placeholders.items()}

    @property
    def _is_resolved(self) -> bool:
        """Whether the issue was deleted while the dialog was open."""
        return ir.async_get(self.hass).async_get_issue(DOMAIN, self.issue_id) is None

    def _show_menu(self, *step_ids: str) -> RepairsFlowResult:
        return self.async_show_menu(
            step_id="init",
            menu_options=list(step_ids),
            description_placeholders=self._escaped_placeholders,
        )

    async def async_step_ignore(self, _: FormData | None = None) -> RepairsFlowResult:
        """Dismiss the issue. The frontend has no such button for a fixable issue."""
        if self._is_resolved:
            return self.async_abort(reason="outdated")
        ir.async_ignore_issue(self.hass, DOMAIN, self.issue_id, True)
        return self.async_abort(reason="ignored")

    async def _async_submit_form(
        self, form: FormData, successor_id: str | None = None
    ) -> RepairsFlowResult:
        """Validate `form` as the options flow does, and save it."""
        try:
            options = convert_form_to_options(self.hass, form, self._entry.options)
        except FormError:
            return self.async_abort(reason="refused")
        return await self._async_save_options(options, successor_id)

    async def _async_save_options(
        self, options: Options, successor_id: str | None = None
    ) -> RepairsFlowResult:
        """Save `options` and reload. The entity `successor_id` continues the issue's source."""
        if self._is_resolved:
            return self.async_abort(reason="outdated")
        if successor_id:
            await self._async_transfer_source(options, successor_id)
        self.hass.config_entries.async_update_entry(self._entry, options=options)
        await self.hass.config_entries.async_reload(self._entry.entry_id)
        return self.async_create_entry(data={})

    async def _async_transfer_source(self, options: Options, successor_id: str) -> None:
        """Give the model state and recorder history of the issue's source to `successor_id`."""
        hass = self.hass
        entry = self._entry
        keys = {entity_id: key for key, entity_id in read_entity_ids(hass, options).items()}
        successor_key = keys[successor_id]
        old_id = read_entity_ids(hass, entry.options)[self._key]
        if entry.state is ConfigEntryState.LOADED:
            await hass.config_entries.async_unload(entry.entry_id)
            await EntryStore(hass, entry.entry_id).async_transfer_sensor_state(
                self._key, successor_key
            )
        # The states of a contact cannot be parsed as those of a lock, or the reverse.
        if split_entity_id(old_id)[0] == split_entity_id(successor_id)[0]:
            predecessor = Predecessor(self._key, old_id, successor_key, get_timestamp())
            data = add_predecessor(hass, entry, predecessor)
            hass.config_entries.async_update_entry(entry, data=data)


class SourceRepairFlow(_EntryRepairFlow):
    """Replaces or removes a source that is deleted or faulty."""

    @property
    def _entity_id(self) -> str:
        entity_ids = read_entity_ids(self.hass, self._entry.options)
        return entity_ids.get(self._key, self._placeholders[CONF_ENTITY_ID])

    def _build_form_without_source(self) -> FormData:
        form: FormData = _remove_value(
            convert_options_to_form(self.hass, self._entry.options), self._entity_id
        )
        return form | {CONF_ROOMS: [room for room in form[CONF_ROOMS] if room[CONF_SENSORS]]}

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        if len(self._build_form_without_source()[CONF_ROOMS]) >= MIN_ROOMS:
            return self._show_menu("replace", "drop", "ignore")
        return self._show_menu("replace", "ignore")

    async def async_step_drop(self, _: FormData | None = None) -> RepairsFlowResult:
        return await self._async_submit_form(self._build_form_without_source())

    async def async_step_replace(self, user_input: FormData | None = None) -> RepairsFlowResult:
        if user_input is None:
            return self.async_show_form(
                step_id="replace",
                data_schema=self._build_replace_schema(),
                description_placeholders=self._escaped_placeholders,
            )
        new_id = er.async_validate_entity_id(er.async_get(self.hass), user_input[CONF_ENTITY_ID])
        form = replace_key(
            convert_options_to_form(self.hass, self._entry.options), self._entity_id, new_id
        )
        is_equivalent = user_input.get(_FIELD_EQUIVALENT, True)
        return await self._async_submit_form(form, new_id if is_equivalent else None)

    def _build_replace_schema(self) -> probatio.Schema:
        """Return the form's schema, with a new sensor in the same room as the suggestion."""
        options = self._entry.options
        registry = er.async_get(self.hass)
        layout = read_layout(options)
        is_door = self._key in layout.doors
        domain = ["binary_sensor", "lock"] if is_door else split_entity_id(self._entity_id)[0]
        excluded_ids = [
            *read_entity_ids(self.hass, options).values(),
            *(
                entity.entity_id
                for entity in registry.entities.values()
                if entity.platform == DOMAIN
            ),
        ]
        fields: dict[Any, Any] = {
            probatio.Required(CONF_ENTITY_ID): selector.EntitySelector(
                {"domain": domain, "exclude_entities": excluded_ids}
            )
        }
        room = next((room.name for room in layout.rooms if self._key in room.sensors), None)
        if room:
            fields[probatio.Required(_FIELD_EQUIVALENT, default=True)] = selector.BooleanSelector()
        candidates = [
            er.async_validate_entity_id(registry, key)
            for key, sensor_room in async_find_new_sensors(self.hass, self._entry).items()
            if sensor_room == room and (room or is_door)
        ]
        suggested = {CONF_ENTITY_ID: candidates[0]} if candidates else {}
        return self.add_suggested_values_to_schema(probatio.Schema(fields), suggested)


def _remove_value(data: Any, value: str) -> Any:
    """Return a copy of nested lists and dictionaries without any item that equals `value`."""
    if isinstance(data, dict):
        return {key: _remove_value(item, value) for key, item in data.items() if item != value}
    if isinstance(data, list):
        return [_remove_value(item, value) for item in data if item != value]
    return data


class NewSensorRepairFlow(_EntryRepairFlow):
    """Adds a sensor that has appeared in one of the dwelling's areas."""

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        return self._show_menu("add", "ignore")

    async def async_step_add(self, _: FormData | None = None) -> RepairsFlowResult:
        new_sensors = async_find_new_sensors(self.hass, self._entry, self._key.__eq__)
        if self._key not in new_sensors:
            return self.async_abort(reason="outdated")
        form = convert_options_to_form(self.hass, self._entry.options)
        sensors_by_room = {room[CONF_NAME]: room[CONF_SENSORS] for room in form[CONF_ROOMS]}
        room_name = new_sensors[self._key]
        sensors = sensors_by_room[room_name] if room_name else form[CONF_DOORS]
        sensors.append(er.async_validate_entity_id(er.async_get(self.hass), self._key))
        return await self._async_submit_form(form)


class MethodRepairFlow(_EntryRepairFlow):
    """Switches from a method that needs labelled visits to the automatic one."""

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        return self._show_menu("automatic", "ignore")

    async def async_step_automatic(self, _: FormData | None = None) -> RepairsFlowResult:
        options = {**self._entry.options, CONF_METHOD: Method.AUTO.value}
        return await self._async_save_options(options)


class ResidentsRepairFlow(_EntryRepairFlow):
    """Asks for the number of residents when the activity suggests more than are configured."""

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        return await self.async_step_count()

    async def async_step_count(self, user_input: FormData | None = None) -> RepairsFlowResult:
        options = self._entry.options
        configured = options.get(CONF_RESIDENTS, 1)
        if user_input is not None:
            count = round(user_input[CONF_RESIDENTS])
            return await self._async_save_options(
                {**options, CONF_RESIDENTS: count, CONF_RESIDENTS_CONFIRMED: count == configured}
            )
        count_selector = selector.NumberSelector(
            {"min": configured, "max": MAX_RESIDENTS, "mode": selector.NumberSelectorMode.BOX}
        )
        return self.async_show_form(
            step_id="count",
            data_schema=probatio.Schema(
                {probatio.Required(CONF_RESIDENTS, default=configured): count_selector}
            ),
            description_placeholders=self._escaped_placeholders | {CONF_RESIDENTS: str(configured)},
        )


class ZoneRepairFlow(_EntryRepairFlow):
    """Selects another zone after the dwelling's zone was deleted."""

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        return await self.async_step_zone()

    async def async_step_zone(self, user_input: FormData | None = None) -> RepairsFlowResult:
        if user_input is not None:
            zone_id = er.async_validate_entity_id(er.async_get(self.hass), user_input[CONF_ZONE])
            form = convert_options_to_form(self.hass, self._entry.options) | {CONF_ZONE: zone_id}
            return await self._async_submit_form(form)
        zone_selector = selector.EntitySelector({"domain": "zone"})
        return self.async_show_form(
            step_id="zone",
            data_schema=probatio.Schema({probatio.Required(CONF_ZONE): zone_selector}),
            description_placeholders=self._escaped_placeholders,
        )


class StoreRepairFlow(_EntryRepairFlow):
    """Resolves a missing log file, or a log and an archive from different backups."""

    async def async_step_init(self, _: FormData | None = None) -> RepairsFlowResult:
        return self._show_menu("reload", "recover")

    async def async_step_reload(self, _: FormData | None = None) -> RepairsFlowResult:
        await self.hass.config_entries.async_reload(self._entry.entry_id)
        if self._is_resolved:
            return self.async_create_entry(data={})
        return self.async_abort(reason="still_mismatched")

    async def async_step_recover(self, _: FormData | None = None) -> RepairsFlowResult:
        # The files may have been restored meanwhile, and must then be used as they are.
        await self.hass.config_entries.async_reload(self._entry.entry_id)
        if self._is_resolved:
            return self.async_create_entry(data={})
        if not await EntryStore(self.hass, self._entry.entry_id).async_recover():
            return self.async_abort(reason="cannot_write")
        return await self.async_step_reload()


_FLOW_TYPES = {
    ISSUE_CROWDED: ResidentsRepairFlow,
    ISSUE_NEEDS_DIARY: MethodRepairFlow,
    ISSUE_NEW_DOOR: NewSensorRepairFlow,
    ISSUE_NEW_SENSOR: NewSensorRepairFlow,
    ISSUE_STORE_MISMATCH: StoreRepairFlow,
    ISSUE_ZONE_DELETED: ZoneRepairFlow,
}


async def async_create_fix_flow(
    hass: HomeAssistant, issue_id: str, data: dict[str, str]
) -> RepairsFlow:
    """Return the flow for an issue. Every kind without a flow of its own is about a source."""
    entry = hass.config_entries.async_get_known_entry(data["entry_id"])
    placeholders = ir.async_get(hass).issues[DOMAIN, issue_id].translation_placeholders
    return _FLOW_TYPES.get(data["kind"], SourceRepairFlow)(entry, data["key"], placeholders or {})
