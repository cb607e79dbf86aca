"""The notice, and the context from which each kind of notice is built."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers.service import async_get_device_and_config_entry
from homeassistant.util import dt as dt_util
import probatio

from ..const import DOMAIN
from ..coordinator import VisitorConfigEntry, VisitorCoordinator
from ..engine.editor import VisitEditor
from ..engine.engine import Engine
from ..engine.reporting.catalog import MessageCatalog
from ..engine.visits.corrections import Origin
from ..runtime.audit import async_build_audit_info
from ..runtime.errors import translate_errors
from .history import NoticeHistory


@dataclass(frozen=True)
class Notice:
    """One push notification."""

    tag: str
    """A later notice with the same tag replaces this one. Apple allows 64 bytes."""
    message: str
    link: Mapping[str, str]
    """What the card opens, such as `{"visit": visit_id}`."""
    quiet: bool = False
    buttons: tuple[Mapping[str, str], ...] = ()
    is_resolved: bool = False
    """Whether it ends the alert, so that `has_sounded(tag)` is False again."""
    visit_id: str | None = None
    """The visit for which other kinds of notice need not sound on the same phones."""


class Answer(NamedTuple):
    """A pressed button."""

    value: str
    subject_id: str


@dataclass(frozen=True)
class NoticeContext:
    """The data of one `send_notice` call."""

    hass: HomeAssistant
    call_context: Context
    device_id: str
    phone_ids: list[str]
    sender: str
    """Identifies the calling automation. Each sender has its own history."""
    options: Mapping[str, Any]
    event: Mapping[str, Any]
    """The data of the triggering event. It is empty for a time trigger."""
    catalog: MessageCatalog
    history: NoticeHistory

    @property
    def coordinator(self) -> VisitorCoordinator:
        """The dwelling's coordinator. Raises ServiceValidationError if it is not loaded."""
        entry: VisitorConfigEntry
        _, entry = async_get_device_and_config_entry(self.hass, DOMAIN, self.device_id)
        return entry.runtime_data

    @property
    def event_type(self) -> str:
        """The type of the triggering event, or an empty string unless it is this dwelling's."""
        is_own = self.event.get("device_id") == self.device_id
        return str(self.event.get("type", "")) if is_own else ""

    @property
    def _phone_scope(self) -> str:
        return " ".join((self.device_id, *sorted(self.phone_ids)))

    @property
    def _action_prefix(self) -> str:
        return f"{DOMAIN.upper()}:{self.device_id}:"

    def build_tag(self, prefix: str, *subject_ids: str) -> str:
        """Return a tag that is unique to `prefix`, the dwelling and `subject_ids`."""
        return "-".join((prefix, self.device_id, *subject_ids))

    def was_sent(self, tag: str) -> bool:
        """Return whether this sender has sent a notice with `tag`."""
        return self.history.get(self.sender, tag) is not None

    def has_sounded(self, tag: str) -> bool:
        """Return whether this sender has sent an audible notice with `tag` that is unresolved."""
        return bool(self.history.get(self.sender, tag))

    def has_visit_sounded(self, visit_id: str | None) -> bool:
        """Return whether any sender's notice about `visit_id` has sounded on the same phones."""
        return bool(visit_id and self.phone_ids and self.history.get(self._phone_scope, visit_id))

    def record_notice(self, notice: Notice) -> None:
        """Add `notice` to the history."""
        has_sounded = not notice.quiet or self.has_sounded(notice.tag)
        self.history.async_set(self.sender, notice.tag, has_sounded and not notice.is_resolved)
        if notice.visit_id and not notice.quiet:
            self.history.async_set(self._phone_scope, notice.visit_id, True)

    def build_buttons(
        self, answers: Collection[str], subject_id: str
    ) -> tuple[Mapping[str, str], ...]:
        """Return a button for each of `answers`. It holds `subject_id`, so it never expires."""
        return tuple(
            {
                "action": f"{self._action_prefix}{answer}:{subject_id}",
                "title": self.catalog.translate(f"button_{answer}"),
            }
            for answer in answers
        )

    def parse_answer(self, answers: Collection[str]) -> Answer | None:
        """Return the pressed button, if the event is one of this dwelling's `answers`."""
        action = str(self.event.get("action"))
        value, _, subject_id = action.removeprefix(self._action_prefix).partition(":")
        is_match = action.startswith(self._action_prefix) and value in answers
        return Answer(value, subject_id) if is_match else None

    async def async_edit_log[T](self, edit: Callable[[Engine, VisitEditor], T]) -> T:
        """Apply `edit` as the user who pressed the button. Raises HomeAssistantError on failure."""
        audit_info = async_build_audit_info(self.hass, self.call_context, Origin.NOTIFICATION)

        def apply_edit(engine: Engine) -> T:
            with engine.open_editor(audit_info) as editor:
                return edit(engine, editor)

        with translate_errors(self.hass):
            return await self.coordinator.manager.async_change(apply_edit)

    def format_time(self, time: datetime, reference_date: date | None = None) -> str:
        """Return the local `time`, with its date unless that is `reference_date` (today)."""
        reference = reference_date or dt_util.now().date()
        return self.catalog.format_time(dt_util.as_local(time).isoformat(), reference.isoformat())


class NoticeKind(NamedTuple):
    """The schema of a kind's `options`, and the function that returns its notice, if one is due."""

    options_schema: probatio.Schema
    build_notice: Callable[[NoticeContext], Awaitable[Notice | None]]
