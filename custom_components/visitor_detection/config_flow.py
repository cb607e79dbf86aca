"""The config flow and the options flow: one form each, followed by any confirmation steps."""

from abc import ABC, abstractmethod
from typing import Any, override

from homeassistant.config_entries import (
    ConfigEntry,
    ConfigEntryBaseFlow,
    ConfigEntryState,
    ConfigFlow,
    ConfigFlowResult,
    OptionsFlowWithReload,
)
from homeassistant.const import CONF_METHOD, CONF_NAME
from homeassistant.core import callback

from .config.discovery import async_suggest_sources, get_unused_title
from .config.options import DEFAULT_TOLERANCES, Options
from .config.schema import (
    OPTIONS_FIELDS,
    SETUP_FIELDS,
    build_schema,
    get_error_key,
    merge_user_input,
    nest_sections,
)
from .config.validation import (
    Confirmation,
    FormData,
    FormError,
    convert_form_to_options,
    convert_options_to_form,
    find_confirmations,
)
from .const import CONF_MEASURE, CONF_RESIDENTS, CONF_ROOMS, CONF_SENSITIVITY, DOMAIN
from .coordinator import VisitorConfigEntry
from .engine.detectors import Method
from .engine.detectors.base import Sensitivity
from .engine.detectors.baselines.hourly_measures import Measure
from .engine.engine import Engine, EngineStatus
from .engine.units import DAY

BACKFILL_TIMEOUT = 15
"""Seconds that the final step waits for the recorder's history to be processed."""


class _FormFlow(ConfigEntryBaseFlow, ABC):
    """Validates a form, shows each confirmation step, and saves the entry."""

    _form: FormData
    _options: dict[str, Any]
    _confirmations: list[Confirmation]

    @abstractmethod
    def _show_step(self, error: FormError | None = None) -> ConfigFlowResult: ...

    @abstractmethod
    def _save_entry(self) -> ConfigFlowResult: ...

    def _show_form(
        self,
        step_id: str,
        keys_and_sections: tuple[str, ...],
        expanded_fields: list[str],
        error: FormError | None,
        **placeholders: str,
    ) -> ConfigFlowResult:
        if error:
            expanded_fields = [*expanded_fields, error.field]
            placeholders["culprit"] = error.invalid_value
        return self.async_show_form(
            step_id=step_id,
            data_schema=self.add_suggested_values_to_schema(
                build_schema(self.hass, keys_and_sections, expanded_fields),
                nest_sections(self._form),
            ),
            errors={get_error_key(error.field): error.translation_key} if error else None,
            description_placeholders=placeholders,
        )

    async def _async_submit(
        self, user_input: FormData, previous_options: Options
    ) -> ConfigFlowResult:
        """Validate `user_input`, then show the form's error or continue with the confirmations."""
        self._form = merge_user_input(self._form, user_input)
        try:
            self._options = convert_form_to_options(self.hass, self._form, previous_options)
        except FormError as error:
            return self._show_step(error)
        self._confirmations = find_confirmations(self.hass, self._options, previous_options)
        return await self._async_confirm_or_save()

    async def _async_confirm_or_save(self, _: FormData | None = None) -> ConfigFlowResult:
        """Show the next pending confirmation, or save the entry if none is left."""
        # A separate step, because a warning on the form would be scrolled out of view on a phone.
        if not self._confirmations:
            return self._save_entry()
        step_id, placeholders = self._confirmations[0]
        return self.async_show_menu(
            step_id=step_id, menu_options=["back", "keep"], description_placeholders=placeholders
        )

    async_step_shared = async_step_svm = _async_confirm_or_save

    async def async_step_back(self, _: FormData | None = None) -> ConfigFlowResult:
        return self._show_step()

    async def async_step_keep(self, _: FormData | None = None) -> ConfigFlowResult:
        del self._confirmations[0]
        return await self._async_confirm_or_save()


class VisitorConfigFlow(_FormFlow, ConfigFlow, domain=DOMAIN):
    """Adds a dwelling."""

    _remarks = ""

    @staticmethod
    @callback
    @override
    def async_get_options_flow(config_entry: ConfigEntry) -> VisitorOptionsFlow:
        return VisitorOptionsFlow()

    @override
    async def async_step_user(self, user_input: FormData | None = None) -> ConfigFlowResult:
        self._form = {CONF_NAME: get_unused_title(self.hass), CONF_RESIDENTS: 1}
        if user_input is not None:
            return await self._async_submit(user_input, {})
        suggestions, self._remarks = await async_suggest_sources(self.hass)
        self._form |= suggestions
        return self._show_step()

    @override
    def _show_step(self, error: FormError | None = None) -> ConfigFlowResult:
        filled_fields = [key for key, value in self._form.items() if value]
        return self._show_form("user", SETUP_FIELDS, filled_fields, error, remarks=self._remarks)

    @override
    async def _async_confirm_or_save(self, _: FormData | None = None) -> ConfigFlowResult:
        self._async_abort_entries_match({CONF_ROOMS: self._options[CONF_ROOMS]})
        return await super()._async_confirm_or_save()

    @override
    def _save_entry(self) -> ConfigFlowResult:
        title = self._options.pop(CONF_NAME).strip() or get_unused_title(self.hass)
        return self.async_create_entry(title=title, data={}, options=self._options)

    @override
    async def async_on_create_entry(self, result: ConfigFlowResult) -> ConfigFlowResult:
        """Choose the final step's text by the progress of the backfill and of training."""
        entry: VisitorConfigEntry = result["result"]
        if entry.state is not ConfigEntryState.LOADED:
            return result
        manager = entry.runtime_data.manager
        await manager.async_wait_for_catch_up(BACKFILL_TIMEOUT)
        if manager.catching_up:
            result["description"] = "reading"
        elif entry.runtime_data.data.status is EngineStatus.EXTRA_RESIDENTS:
            result["description"] = "crowded"
        elif hours := entry.runtime_data.data.training_hours_left:
            result["description"] = "learning"
            result["description_placeholders"] = {"hours": str(hours)}
        else:
            result["description"] = "learnt"
            result["description_placeholders"] = await manager.async_read(_get_backfill_summary)
        return result


def _get_backfill_summary(engine: Engine) -> dict[str, str]:
    """Return the number of monitored days and of visits, as description placeholders."""
    start_time = engine.queries.start_time
    processed_until = engine.queries.processed_until
    missing_seconds = sum(
        end - start for start, end in engine.queries.get_gaps(start_time, processed_until)
    )
    days = round((processed_until - start_time - missing_seconds) / DAY)
    return {"days": str(days), "visits": str(len(engine.queries.get_visits()))}


class VisitorOptionsFlow(_FormFlow, OptionsFlowWithReload):
    """Changes a dwelling's options. The visit log is kept."""

    async def async_step_init(self, user_input: FormData | None = None) -> ConfigFlowResult:
        previous_options = self.config_entry.options
        self._form = {
            CONF_RESIDENTS: 1,
            CONF_SENSITIVITY: Sensitivity.BALANCED.value,
            CONF_METHOD: Method.AUTO.value,
            CONF_MEASURE: Measure.MPE.value,
            **DEFAULT_TOLERANCES,
            **convert_options_to_form(self.hass, previous_options),
        }
        return (
            self._show_step()
            if user_input is None
            else await self._async_submit(user_input, previous_options)
        )

    @override
    def _show_step(self, error: FormError | None = None) -> ConfigFlowResult:
        return self._show_form("init", OPTIONS_FIELDS, [], error)

    @override
    def _save_entry(self) -> ConfigFlowResult:
        return self.async_create_entry(data=self._options)
