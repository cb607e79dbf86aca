"""The presence events, and the persistent state from which they are derived."""

from dataclasses import dataclass, field
from enum import StrEnum


class PresenceEventType(StrEnum):
    """The types of presence event. Each value is also the name of a trigger."""

    HOME_EMPTIED = "home_emptied"
    HOME_OCCUPIED = "home_occupied"
    ENTRY_WHILE_AWAY = "entry_while_away"
    VISITOR_LEFT = "visitor_left"


_CLOSING_EVENT_TYPES = (PresenceEventType.HOME_OCCUPIED, PresenceEventType.VISITOR_LEFT)
"""Automations wait for these, so an erasure removes only their times."""


@dataclass(frozen=True)
class PresenceEvent:
    """An event that is stored until it is delivered."""

    event_type: PresenceEventType
    time: float
    """The end of the frame after which it became known."""
    since: float | None = None
    """The time of the departure or of the entry, or None if it is unknown."""


@dataclass
class AbsenceState:
    """The ongoing absence, and what was published of it."""

    since: float | None = None
    """When the home became empty. None while it is occupied, and after a gap in the data."""
    confirmation_time: float | None = None
    """When the absence is due to be published. None if no departure was observed."""
    last_empty_time: float = 0
    """The time of the detector's last result with an empty home."""
    is_published: bool = False
    """Whether a departure was published, and no return since."""


@dataclass
class GuestState:
    """The visit whose visitor has not been seen to leave."""

    visit_id: str | None = None
    detected_at: float = 0
    ended_at: float | None = None
    """When the visit stopped being ongoing."""


@dataclass
class PresenceState:
    """The part of the visit log that belongs to the presence events."""

    absence: AbsenceState = field(default_factory=AbsenceState)
    guest: GuestState = field(default_factory=GuestState)
    pending: list[PresenceEvent] = field(default_factory=list)

    def queue_event(
        self, event_type: PresenceEventType, time: float, since: float | None = None
    ) -> None:
        """Queue an event for delivery."""
        self.pending.append(PresenceEvent(event_type, time, since))

    def interrupt_absence(self) -> None:
        """Discard the times of the ongoing absence. A published one still gets its return."""
        self.absence = AbsenceState(is_published=self.absence.is_published)

    def release_guest(self, time: float) -> None:
        """Queue `VISITOR_LEFT` if a visitor has not been seen to leave."""
        if self.guest.visit_id is not None:
            self.guest = GuestState()
            self.queue_event(PresenceEventType.VISITOR_LEFT, time)

    def erase_range(self, start: float, end: float, now: float) -> None:
        """Erase the times that belong to an absence, an entry or a visit in `start` to `end`."""
        self.pending = [
            PresenceEvent(event.event_type, now) if is_erased else event
            for event in self.pending
            if not (is_erased := (event.since or event.time) <= end and start <= event.time)
            or event.event_type in _CLOSING_EVENT_TYPES
        ]
        if self.absence.since is not None and self.absence.since <= end:
            self.interrupt_absence()
        if self.guest.detected_at <= end and start <= (self.guest.ended_at or now):
            self.release_guest(now)
