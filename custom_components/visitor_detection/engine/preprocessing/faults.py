"""The source faults that are reported to the user."""

from dataclasses import dataclass
from enum import StrEnum


class FaultKind(StrEnum):
    """The kinds of fault."""

    SILENT = "silent"
    """A sensor never changes, although the others report activity."""
    CHATTERING = "chatters"
    """A motion sensor triggers repeatedly without a person."""
    FALSE_OPENINGS = "false_openings"
    MISSED_OPENINGS = "missed_openings"
    """A door is polled, or loses most openings in another way."""
    INVERTED = "inverted"
    """A door contact is on while the door is closed."""
    JAMMED = "jammed"
    """A lock reports being jammed repeatedly, or for long."""
    STUCK_AWAY = "stuck_away"
    """A resident's phone reports being away while the home is as active as usual."""
    OVERCOUNTING = "overcounts"
    """A people counter reports more than the residents for much of every day."""
    IGNORING = "ignoring"
    """A source that mutes motion, such as a vacuum, has been on for too long."""
    STALLED = "frozen"
    """No sensor changes, for longer than any normal inactivity in this home."""
    CROWDED = "crowded"
    """On most days the activity suggests more residents than are configured."""


@dataclass(frozen=True, slots=True)
class Fault:
    """A fault that has lasted long enough to report. `source` is None if it affects all."""

    kind: FaultKind
    source: str | None
    since: float
