"""Observations from people counters, doorbells, the names that locks report, phones and tags."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

from ..config import Layout
from ..units import HOUR, MINUTE, Interval, JsonObject
from .device_health import CounterHealth, PhoneHealth
from .faults import Fault, FaultKind
from .frames import NO_DURATION_BIN, Change, DeviceObservation, ObservationKind, Reading
from .inactivity import STALL_CHECK_INTERVAL
from .state_parsers import PULSE_SECONDS

ANSWER_TIMEOUT = 3 * MINUTE
"""A door opening within this time after a ring or an unlocking is attributed to it."""
_DURATION_BINS = {
    ObservationKind.COUNTED: (20, MINUTE, 3 * MINUTE, 10 * MINUTE, HOUR),
    ObservationKind.PHONE: (30 * MINUTE, 8 * HOUR),
    ObservationKind.TAG: (10 * MINUTE,),
}
"""The upper edges of the duration bins, in seconds. Beyond the last, the source may be stuck."""
_COUNTER_SUM_KEY = ""


@dataclass(slots=True)
class ActiveObservation:
    """An observation that is in progress, or waits for a door opening."""

    kind: ObservationKind
    start: float


@dataclass(slots=True)
class DeviceFrame:
    """The devices' output for one frame."""

    observations: list[DeviceObservation] = field(default_factory=list)
    rings: list[float] = field(default_factory=list)
    resident_returned: bool = False


class DeviceTracker:
    """Converts device changes to observations, and counts the residents who may be at home."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._guests = {guest.key for guest in layout.known_visitors}
        keys = (*layout.counters, *layout.doorbells, *layout.locks, *layout.persons, *self._guests)
        self.readings: dict[str, Reading] = dict.fromkeys(keys)
        self.active: dict[str, ActiveObservation] = {}
        """By source key, or by the name that a lock reported."""
        self.residents_at_home = layout.resident_count
        """A resident whose phone is distrusted counts as at home."""
        self.phones = {key: PhoneHealth() for key in layout.persons}
        self.counters = {key: CounterHealth() for key in layout.counters}

    def update_hourly(self, now: int, motion_minutes: int) -> None:
        """Test the residents' phones against the `motion_minutes` of the past hour."""
        away_count = sum(bool(self.readings[key]) for key in self.phones)
        for key, phone in self.phones.items():
            if self.readings[key]:
                phone.add_hour_away(now, motion_minutes, away_count >= self._layout.resident_count)
            elif self.readings[key] is not None:
                phone.add_hour_at_home(motion_minutes)
        self._update_resident_count()

    def iter_faults(self) -> Iterator[Fault]:
        """Yield a fault for each distrusted phone and counter."""
        for kind, devices in (
            (FaultKind.STUCK_AWAY, self.phones),
            (FaultKind.OVERCOUNTING, self.counters),
        ):
            for key, health in devices.items():
                if health.detected_at:
                    yield Fault(kind, key, health.detected_at)

    def process_frame(
        self, start: int, changes: list[Change], openings: Sequence[float], burst: Interval
    ) -> DeviceFrame:
        """Process the `changes` and door `openings` of the frame that begins at `start`.

        A change that is late, within `burst` or from unavailable updates the state only.
        """
        frame = DeviceFrame()
        for change in changes:
            time, key, reading = change
            if key in self.readings and reading != (previous := self.readings[key]):
                self.readings[key] = reading
                is_event = (
                    previous is not None and time >= start and not burst[0] <= time <= burst[1]
                )
                self._process_change(frame, change, is_event)
        if self.counters and start % STALL_CHECK_INTERVAL == 0:  # Such a frame is never skipped.
            for key, counter in self.counters.items():
                if isinstance(count := self.readings[key], int):
                    counter.add_sample(start, count, self._layout.resident_count)
            self._update_counters(frame, start)
        for source in list(self.active):
            frame.observations += self._advance_observation(source, start + MINUTE, openings)
        return frame

    def process_excluded_frame(self, changes: list[Change]) -> None:
        """Update the readings without recording any observation."""
        self.readings |= {key: reading for _, key, reading in changes if key in self.readings}
        self.active.clear()
        self._update_resident_count()

    def _process_change(self, frame: DeviceFrame, change: Change, is_event: bool) -> None:
        layout = self._layout
        time, key, reading = change
        if key in layout.persons:
            frame.resident_returned |= is_event and reading is False and layout.resident_count > 1
            self._update_resident_count()
            self._update_counters(frame, time)
        elif key in layout.counters:
            self._update_counters(frame, time)
            if is_event and reading is not None and not self.counters[key].detected_at:
                frame.observations.append(
                    DeviceObservation(ObservationKind.COUNTED, key, NO_DURATION_BIN)
                )
        elif key in self._guests:
            self._update_guest(key, time, has_arrived=bool(reading and is_event))
        elif key in layout.doorbells:
            if reading and is_event:
                frame.rings.append(time)
                self.active[key] = ActiveObservation(ObservationKind.RANG, time)
        elif isinstance(reading, str) and is_event:
            self.active[reading] = ActiveObservation(ObservationKind.UNLOCKED_BY, time)
            # A lock can report the name before or after the opening.
            frame.observations.append(DeviceObservation(ObservationKind.UNLOCKED_BY, reading))

    def _update_guest(self, key: str, time: float, has_arrived: bool) -> None:
        """Start or end a phone observation. A source that is on only briefly is a tag."""
        if has_arrived:
            self.active[key] = ActiveObservation(ObservationKind.PHONE, time)
        elif (active := self.active.get(key)) and active.kind is ObservationKind.PHONE:
            if time - active.start <= 2 * PULSE_SECONDS:
                active.kind = ObservationKind.TAG
            else:
                del self.active[key]

    def _update_resident_count(self) -> None:
        """Set `residents_at_home` from the trusted phones."""
        away_phones = []
        for key, phone in self.phones.items():
            if self.readings[key] is False:
                phone.reset()
            elif self.readings[key] and not phone.detected_at:
                away_phones.append(phone)
        if len(away_phones) < self._layout.resident_count:
            away_phones = [phone for phone in away_phones if not phone.is_outdated]
        self.residents_at_home = max(0, self._layout.resident_count - len(away_phones))

    def _update_counters(self, frame: DeviceFrame, time: float) -> None:
        """Treat each counter and their sum as separate sources: two may see the same people.

        A distrusted counter reads 0.
        """
        counts = {
            key: 0 if counter.detected_at else int(self.readings[key] or 0)
            for key, counter in self.counters.items()
        }
        if len(counts) > 1:
            counts[_COUNTER_SUM_KEY] = sum(counts.values())
        for source, count in counts.items():
            if count > max(1, self.residents_at_home):
                self.active.setdefault(source, ActiveObservation(ObservationKind.COUNTED, time))
            elif active := self.active.pop(source, None):
                frame.observations += _build_observations(source, active, time)

    def _advance_observation(
        self, source: str, end: int, openings: Sequence[float]
    ) -> list[DeviceObservation]:
        """Return the output of an active observation for a frame, and remove it if it is over."""
        active = self.active[source]
        kind = active.kind
        if kind not in _DURATION_BINS:
            is_answered = any(time >= active.start - 10 for time in openings)
            if is_answered or end - active.start >= ANSWER_TIMEOUT:
                del self.active[source]
            return [DeviceObservation(kind, source)] if is_answered else []
        if kind is ObservationKind.TAG and (
            end - active.start > _DURATION_BINS[kind][-1]
            or any(time > active.start + 2 * MINUTE for time in openings)
        ):
            del self.active[source]
            return []
        return _build_observations(source, active, end)

    def drop_observations(self, start: float, end: float) -> None:
        """Remove the active observations that started in [start, end]."""
        self.active = {
            source: active
            for source, active in self.active.items()
            if not start <= active.start <= end
        }

    def erase_lock_names(self) -> None:
        for key in self._layout.locks:
            if isinstance(self.readings[key], str):
                self.readings[key] = True

    def serialize(self) -> JsonObject:
        return {
            "readings": dict(self.readings),
            "active": {source: asdict(active) for source, active in self.active.items()},
        }

    def restore(self, stored: JsonObject) -> None:
        """Restore the readings, and the active observations unless the devices have changed."""
        self.readings |= {key: stored["readings"].get(key) for key in self.readings}
        has_same_devices = stored["readings"].keys() == self.readings.keys()
        self.active = {
            source: ActiveObservation(ObservationKind(active["kind"]), active["start"])
            for source, active in stored["active"].items()
            if has_same_devices
        }
        self._update_resident_count()


def _build_observations(
    source: str, active: ActiveObservation, now: float
) -> list[DeviceObservation]:
    """Return one observation with the current duration bin, or none beyond the last bin."""
    bin_edges = _DURATION_BINS[active.kind]
    duration_bin = bisect_right(bin_edges, now - active.start)
    return (
        [DeviceObservation(active.kind, source, duration_bin)]
        if duration_bin < len(bin_edges)
        else []
    )
