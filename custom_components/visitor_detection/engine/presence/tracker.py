"""Derives departures, returns and the end of guest mode from the detector and the timeline.

Each event is stamped with the frame at which it became due, so none depends on the batch size.
"""

import math

from ..detectors.base import Occupancy
from ..units import HOUR, MINUTE
from ..visits.log import VisitLog
from ..visits.timeline import Timeline
from .models import AbsenceState, GuestState, PresenceEventType, PresenceState

CONFIRMATION_DELAY = 7 * MINUTE
"""How long the home must stay empty before a departure is published."""
AMBIGUOUS_CONFIRMATION_DELAY = 30 * MINUTE
"""The delay after a visit or without a door sensor, when the resident may be in and asleep."""
GUEST_TIMEOUT = 2 * HOUR
"""How long guest mode outlasts a visit if no door opens."""
_DEPARTURE_WINDOW = 30 * MINUTE
"""The longest time from a departure until the detector reports an empty home."""
_END_DETECTION_DELAY = 15 * MINUTE
"""How far a visit's end, or its detection, may be from the opening by which the visitor left."""
_RETURN_WINDOW = 5 * MINUTE
"""How far the activity of a return may precede the detector's last result with an empty home.

It is shorter than `CONFIRMATION_DELAY`, so that it excludes the activity of the departure.
"""


class PresenceTracker:
    """Updates a `PresenceState`. It has no state of its own."""

    def __init__(self, state: PresenceState, log: VisitLog, timeline: Timeline) -> None:
        self._state = state
        self._log = log
        self._timeline = timeline

    def confirm_absence(self, start: float, end: float) -> None:
        """Publish the absence if it is due by `end`, with a time of at least `start`."""
        absence = self._state.absence
        if absence.confirmation_time is not None and absence.confirmation_time <= end:
            time = max(absence.confirmation_time, start)
            self._state.queue_event(PresenceEventType.HOME_EMPTIED, time, absence.since)
            absence.confirmation_time = None
            absence.is_published = True

    def postpone_absence(self, now: float) -> None:
        """Restart the confirmation delay, because the time up to `now` was not monitored."""
        absence = self._state.absence
        if absence.confirmation_time is not None:
            absence.confirmation_time = max(absence.confirmation_time, now + CONFIRMATION_DELAY)

    def update_occupancy(self, occupancy: Occupancy, now: float) -> None:
        """Start or end the absence, given the occupancy at `now`."""
        absence = self._state.absence
        if occupancy is Occupancy.EMPTY:
            if absence.since is None:
                self._start_absence(now)
            absence.last_empty_time = now
        elif not absence.is_published:
            self._state.absence = AbsenceState()
        elif self._has_activity((absence.last_empty_time or now) - _RETURN_WINDOW, now):
            # Without activity, the detector has only come to doubt a long absence.
            self._state.queue_event(PresenceEventType.HOME_OCCUPIED, now, absence.since)
            self._state.absence = AbsenceState()

    def _has_activity(self, start: float, end: float) -> bool:
        return bool(self._timeline.count_active_rooms(start, end).any())

    def _start_absence(self, now: float) -> None:
        """Set the start of the absence, and schedule its event if a departure was observed."""
        absence = self._state.absence
        absence.since = now
        departure = None if absence.is_published else self._find_departure(now)
        if departure is not None:
            absence.since, is_by_door = departure
            follows_visit = self._log.get_visits(absence.since - _END_DETECTION_DELAY, now)
            is_clear = is_by_door and not follows_visit
            delay = CONFIRMATION_DELAY if is_clear else AMBIGUOUS_CONFIRMATION_DELAY
            absence.confirmation_time = now + delay

    def _find_departure(self, now: float) -> tuple[float, bool] | None:
        """Return the time of the departure before `now`, and whether a door reported it.

        The last activity stands in for the door only if the door was not monitored.
        """
        timeline = self._timeline
        start = max([now - _DEPARTURE_WINDOW, *self._get_long_gap_ends(now)])
        if door_times := timeline.get_door_events(start, now):
            return door_times[-1], True
        if timeline.has_door_opened(now - MINUTE, now) is None:
            (active_minutes,) = timeline.count_active_rooms(start, now).nonzero()
            if len(active_minutes):
                return start + MINUTE * int(active_minutes[-1] + 1), False
        return None

    def _get_long_gap_ends(self, now: float) -> list[float]:
        gaps = self._timeline.get_gaps(now - _DEPARTURE_WINDOW, now)
        return [end for start, end in gaps if end - start > CONFIRMATION_DELAY]

    def hold_guest(self, visit_id: str, now: float) -> None:
        """Record that the visit `visit_id`, whose start was published, is ongoing at `now`."""
        guest = self._state.guest
        if guest.visit_id is None:
            self._state.guest = GuestState(visit_id, now)
        else:
            guest.visit_id = visit_id
            guest.ended_at = None

    def check_guest_departure(self, now: float, door_monitored: bool) -> None:
        """Release the guest at the first opening around or after the visit's end, or time out."""
        guest = self._state.guest
        if guest.ended_at is None:
            guest.ended_at = now
            if not door_monitored:
                self._state.release_guest(now)
                return
        visit = self._log.find_visit(guest.visit_id or "")
        earliest = max(guest.detected_at, guest.ended_at - _END_DETECTION_DELAY)
        if visit is not None and visit.end is not None:
            earliest = min(earliest, max(visit.end - MINUTE, visit.start + MINUTE))
        release_time = guest.ended_at + GUEST_TIMEOUT
        if door_times := self._timeline.get_door_events(earliest, now):
            frame_end = math.floor(door_times[0] / MINUTE + 1) * MINUTE
            release_time = min(release_time, max(guest.ended_at, frame_end))
        if release_time <= now:
            self._state.release_guest(release_time)
