"""Filter for a lock or contact that reports further openings after a true one."""

from dataclasses import dataclass, field
from typing import ClassVar

from ..units import MINUTE
from .persistence import PersistentState

MOTION_WINDOW = 40
"""Motion within this many seconds of an opening confirms it."""
_ALL_ROOMS = -1
_MAX_REPEAT_GAP = 30 * MINUTE
_MIN_SAMPLE_COUNT = 12
_MAX_SAMPLE_COUNT = 40
_MIN_ENTRANCE_RATE = 0.85
_RATE_TOLERANCE = 0.07
_MAX_RATE_RATIO = 0.65


@dataclass(slots=True)
class ConfirmationRates(PersistentState):
    """The running fraction of openings with motion: in each room, and lastly in any room."""

    sample_count: int = 0
    rates: list[float] = field(default_factory=list)

    def add_opening(self, active_rooms: int, room_count: int) -> None:
        """Add an opening with motion in the room mask `active_rooms`."""
        samples = [active_rooms >> room & 1 for room in range(room_count)] + [bool(active_rooms)]
        if len(self.rates) != len(samples):
            self.sample_count = 0
            self.rates = [0.0] * len(samples)
        self.sample_count = min(self.sample_count + 1, _MAX_SAMPLE_COUNT)
        self.rates = [
            rate + (sample - rate) / self.sample_count
            for rate, sample in zip(self.rates, samples, strict=True)
        ]


@dataclass(slots=True)
class RepeatedOpeningFilter(PersistentState):
    """Compares the motion around isolated openings with that around the openings that follow them.

    If the followers have much less, the door repeats itself, and each needs motion to count.
    """

    TIME_FIELDS: ClassVar = ("detected_at", "last_opening_time")

    detected_at: float = 0.0
    """When repeated openings were detected, or 0."""
    isolated: ConfirmationRates = field(default_factory=ConfirmationRates)
    followers: ConfirmationRates = field(default_factory=ConfirmationRates)
    entrance_rooms: int = _ALL_ROOMS
    """The mask of the room that sees nearly every isolated opening, or else of all rooms."""
    last_opening_time: float = 0.0
    is_follower: bool = False
    is_sampling: bool = False
    """The last opening has not been added to the rates yet."""
    active_rooms: int = 0
    """The mask of the rooms with motion around the last opening."""
    is_withheld: bool = False

    def add_opening(self, time: float, active_rooms: int, unmonitored_rooms: int) -> bool:
        """Start sampling an opening, and return whether it is withheld until there is motion.

        `active_rooms` had motion in the `MOTION_WINDOW` before `time`.
        """
        self.is_follower = time - self.last_opening_time < _MAX_REPEAT_GAP
        self.last_opening_time = time
        self.active_rooms = active_rooms
        self.is_sampling = not unmonitored_rooms & self.entrance_rooms
        self.is_withheld = (
            bool(self.detected_at)
            and self.is_follower
            and self.is_sampling
            and not active_rooms & self.entrance_rooms
        )
        return self.is_withheld

    def add_onset(self, time: float, room_mask: int) -> bool:
        """Return whether an onset in `room_mask` confirms the withheld opening."""
        if not self.is_sampling or time - self.last_opening_time > MOTION_WINDOW:
            return False
        self.active_rooms |= room_mask
        is_confirmed = self.is_withheld and bool(room_mask & self.entrance_rooms)
        self.is_withheld &= not is_confirmed
        return is_confirmed

    def finish_sample(self, now: float, room_count: int) -> None:
        """Add the last opening to the rates if its window has ended, and update `detected_at`."""
        if not self.is_sampling or now - self.last_opening_time <= MOTION_WINDOW:
            return
        isolated = self.isolated
        followers = self.followers
        (followers if self.is_follower else isolated).add_opening(self.active_rooms, room_count)
        self.is_sampling = self.is_withheld = False
        self.active_rooms = 0
        sample_count = min(isolated.sample_count, followers.sample_count)
        if sample_count < _MIN_SAMPLE_COUNT or len(isolated.rates) != len(followers.rates):
            return
        index = room_count
        self.entrance_rooms = _ALL_ROOMS
        min_rate = max(_MIN_ENTRANCE_RATE, max(isolated.rates[:-1]) - _RATE_TOLERANCE)
        if rooms := [room for room in range(room_count) if isolated.rates[room] >= min_rate]:
            # People cross several rooms on their way out. If any of these sees the followers too,
            # they are true openings.
            rooms.sort(key=followers.rates.__getitem__, reverse=True)
            index = rooms[0]
            self.entrance_rooms = 1 << max(rooms, key=isolated.rates.__getitem__)
        max_ratio = (1 + _MAX_RATE_RATIO) / 2 if self.detected_at else _MAX_RATE_RATIO
        is_repeating = followers.rates[index] < max_ratio * isolated.rates[index]
        self.detected_at = (self.detected_at or now) if is_repeating else 0.0
