"""Parsers for Home Assistant entity states, shared by the integration and the command."""

import re
import unicodedata

from .frames import JAMMED, UNLATCHED, Change, Reading

MAX_PEOPLE_COUNT = 100
PULSE_SECONDS = 1.0

_LOCK_READINGS: dict[str, Reading] = {
    **dict.fromkeys(("unlocking", "unlocked"), True),
    **dict.fromkeys(("opening", "open"), UNLATCHED),
    **dict.fromkeys(("locking", "locked"), False),
    "jammed": JAMMED,
}
_NON_MOTION_EVENT = re.compile(
    r"(^|_)(clear(ed)?|(?<!press_)end(ed)?|stop(ped)?|off|idle|inactive|no|not"
    r"|sound|audio|vehicle|animal|pet|package|others?)(_|$)"
)


def slugify(text: str) -> str:
    """Return `text` in lower-case ASCII, with an underscore for each run of other characters."""
    ascii_text = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "_", ascii_text).strip("_")


def parse_lock_state(state: str) -> Reading:
    """Return False if locked, True if unlocked, `UNLATCHED`, `JAMMED`, or None if unknown."""
    return _LOCK_READINGS.get(state)


def parse_count(state: str) -> int | None:
    """Return the number of people in `state`, or None if it is no plausible count."""
    try:
        count = float(state)
    except ValueError:
        return None
    return round(count) if 0 <= count <= MAX_PEOPLE_COUNT else None


def is_person_event(event_type: str) -> bool:
    """Return whether `event_type` is a movement or a ring, not its end or another event."""
    return not _NON_MOTION_EVENT.search(slugify(event_type))


def build_pulse(time: float, key: str) -> list[Change]:
    """Return the on and off changes that represent an event, such as a ring or a tag scan."""
    return [(time, key, True), (time + PULSE_SECONDS, key, False)]


_MAX_NAME_LENGTH = 60

_SEPARATOR = re.compile(r"\s+-\s+|:\s+|^user-")
_WORD = re.compile(r"[^\W\d_]+")
_NON_NAME_WORD = re.compile(
    r"un(known|specified|available)|none|null|n|a|by|from|via|with|the|one|id|in(side)?|out(side)?"
    r"|(auto|re|un)?(re)?lock(ed|ing)?|auto(matic(ally)?|mation)?|manual(ly)?|thumb(turn)?"
    r"|turn|key(pad|id|fob)?|pad|fob|pin|code|slot|user|access|master|button|touch|knob|handle"
    r"|proprietary|remote(ly)?|scheduled?|timer|rf(id)?|nfc|tag|card|biometric|finger(print)?"
    r"|aliro|app(le)?|mobile|device|phone|bluetooth|ble|wifi|z|wave|zwave|zigbee|matter|bridge"
    r"|cloud|web|api|home(kit|key|egram|e)?|assistant|alexa|google|system|itself|node|operation"
    r"|open(ed)?"
)


def extract_name(changed_by: object) -> str | None:
    """Return "Anna" for "keypad - Anna" or "user-Anna", and None for "Auto Lock" or "KeyID 3"."""
    if not isinstance(changed_by, str) or len(changed_by) > _MAX_NAME_LENGTH:
        return None
    for part in _SEPARATOR.split(" ".join(changed_by.split())):
        if not all(map(_NON_NAME_WORD.fullmatch, _WORD.findall(part.casefold()))):
            return part
    return None
