"""The evidence for a visit, as codes and values that the caller translates into text."""

from dataclasses import dataclass
from enum import StrEnum


class ReasonCode(StrEnum):
    """A type of evidence. The comments name the fields of `Reason` that each type uses."""

    ROOMS_TOGETHER = "rooms_together"
    """Both `rooms` had simultaneous motion in `value` minutes of the visit."""
    MORE_MOVEMENT = "more_movement"
    """`rooms[0]` had `value` times its usual motion while occupied."""
    MORE_ACTIVITY = "more_activity"
    """The home had `value` times its usual activity."""
    UNLIKE_ALONE = "unlike_alone"
    """The motion was classified as two people, with no single dominant feature."""
    RESIDENT_AWAY = "resident_away"
    PEOPLE_COUNTED = "people_counted"
    """A people counter exceeded the resident count."""
    KNOWN_VISITOR = "known_visitor"
    """The phone or tag of the visitor named in `text` was present."""
    UNLOCKED_BY = "unlocked_by"
    """The lock reported the name in `text` at the start of the visit."""
    RANG = "rang"
    DOOR_AT_START = "door_at_start"
    DOOR_AT_BOTH_ENDS = "door_at_both_ends"
    HIGH_SHEN = "high_shen"
    HIGH_PEREN = "high_peren"
    HIGH_MPE = "high_mpe"
    HIGH_MOBILITY = "high_mobility"
    MORE_ROOM_CHANGES = "more_room_changes"
    LIKE_DIARY = "like_diary"
    TEXT = "text"
    """An English sentence from storage format 1, in `text`."""


@dataclass(frozen=True, slots=True)
class Reason:
    """One piece of evidence."""

    code: ReasonCode
    rooms: tuple[str, ...] = ()
    value: float | None = None
    text: str = ""

    def format_template(self, template: str, decimal_mark: str = ".") -> str:
        """Format `template`, whose fields are `room`, `other_room`, `count`, `times` and `text`."""
        room, other_room = (*self.rooms, "", "")[:2]
        value = self.value or 0
        return template.format(
            room=room,
            other_room=other_room,
            count=f"{value:.0f}",
            times=f"{value:.1f}".replace(".", decimal_mark),
            text=self.text,
        )
