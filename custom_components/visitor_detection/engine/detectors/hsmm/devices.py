"""Evidence from people counters, doorbells, locks, phones and tags.

A device's reliability is estimated against posteriors that are computed without any device, so
that it cannot confirm itself.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
import math

import numpy as np

from ...config import Layout
from ...preprocessing.frames import NO_DURATION_BIN, DeviceObservation, ObservationKind
from ...reasons import Reason, ReasonCode
from ...units import DAY, HOUR, MINUTE
from .frames import BYTE_SCALE, FRAME_SECONDS, FRAMES_PER_DAY, Array, Frames, TransitionEvent
from .hyperparameters import Hyperparameters
from .topology import ARRIVALS, EMISSION_CLASSES, HAS_VISITOR, IDLE_OPENINGS, EmissionClass

_DOOR_KINDS = (ObservationKind.RANG, ObservationKind.UNLOCKED_BY)
"""These are evidence of an arrival. The other kinds are evidence of presence."""
_UNEXPLAINED_WINDOW_FRAMES = 12 * HOUR // FRAME_SECONDS
_EXPLAINED_FRAMES = 30 * MINUTE // FRAME_SECONDS
"""An opening explains the observations in this many frames after it."""
_CORROBORATED_FRAMES = 90 * MINUTE // FRAME_SECONDS
_MAX_NAME_DELAY_FRAMES = 2
"""A lock may report the name this long after the opening."""
_DEVICE_TIMEOUT_FRAMES = {
    ObservationKind.COUNTED: 3 * HOUR // FRAME_SECONDS,
    ObservationKind.RANG: 5 * DAY // FRAME_SECONDS,
}
"""A device's silence is evidence for this long after its last observation."""
_MAX_RESIDENT_UNLOCKS = 2
_POSITIVE_EVIDENCE_WEIGHTS = HAS_VISITOR * np.where(
    np.isin(EMISSION_CLASSES, [EmissionClass.SIDE_VISIT, EmissionClass.COMPANION]), 0.5, 1
)
"""By state. Evidence for a visitor counts half in the states without an arrival at the door."""


def compute_state_weights(evidence: Array) -> Array:
    """Convert evidence, shape (n_frames, 2), to emission factors, shape (n_frames, n_states)."""
    total = evidence.sum(axis=1, keepdims=True)
    return np.asarray(np.exp(total * np.where(total > 0, _POSITIVE_EVIDENCE_WEIGHTS, HAS_VISITOR)))


@dataclass(frozen=True)
class DeviceRecord:
    """One frame's observations, and their evidence as it was computed at that time."""

    observations: list[DeviceObservation]
    presence_evidence: float = 0
    arrival_evidence: float = 0
    unexplained: bool = False
    """There was no recent opening and no suspected visitor."""


_NO_RECORD = DeviceRecord([])


@dataclass
class DeviceState:
    """Both dictionaries are keyed by frame number, in ascending order."""

    records: dict[int, DeviceRecord] = field(default_factory=dict)
    pending: dict[int, list[DeviceObservation]] = field(default_factory=dict)
    """The observations of frames that are not scored yet."""


class _Reliability:
    """How often each observation occurs with a visitor and without."""

    def __init__(
        self, records: Mapping[int, DeviceRecord], frames: Frames, hyperparameters: Hyperparameters
    ) -> None:
        self._hyperparameters = hyperparameters
        self._priors = {
            ObservationKind.COUNTED: hyperparameters.counter_priors,
            ObservationKind.PHONE: hyperparameters.phone_priors,
            ObservationKind.TAG: hyperparameters.tag_priors,
            ObservationKind.RANG: hyperparameters.doorbell_priors,
            ObservationKind.UNLOCKED_BY: hyperparameters.lock_priors,
        }
        # Counts and totals are pairs (visitor, alone). The first index is `kind in _DOOR_KINDS`.
        self._prior_totals = np.array(
            [hyperparameters.device_prior_frames, hyperparameters.device_prior_openings], float
        )
        self._totals = self._prior_totals
        self._counts: dict[DeviceObservation, Array] = defaultdict(lambda: np.zeros(2))
        self._recent_alone_rates: dict[DeviceObservation, float] = defaultdict(float)
        """The fraction of the last day's time alone that had each observation."""
        if records:
            self._count_observations(records, frames)
        self.silence_evidence = {
            ObservationKind.COUNTED: hyperparameters.counter_silence_weight
            * self._compute_silence_log_ratio(ObservationKind.COUNTED),
            ObservationKind.RANG: hyperparameters.doorbell_silence_weight
            * self._compute_silence_log_ratio(ObservationKind.RANG),
        }

    def _count_observations(self, records: Mapping[int, DeviceRecord], frames: Frames) -> None:
        visitor = frames["visitor_posterior"] / BYTE_SCALE
        alone = np.maximum(0, 1 - visitor - frames["empty_posterior"] / BYTE_SCALE)
        alone *= frames["observed"]
        events = frames["event_posterior"]
        opening_weights = frames["has_opening"] / BYTE_SCALE
        arrivals = events[:, ARRIVALS].sum(axis=1) * opening_weights
        resident_openings = opening_weights * (
            events[:, IDLE_OPENINGS].sum(axis=1) + events[:, TransitionEvent.RESIDENT_RETURN]
        )
        responsibilities = np.array([[visitor, alone], [arrivals, resident_openings]])
        self._totals = self._prior_totals + responsibilities.sum(axis=2)
        recent = alone / max(FRAMES_PER_DAY / 2, alone[-FRAMES_PER_DAY:].sum())
        recent[:-FRAMES_PER_DAY] = 0

        indices: dict[DeviceObservation, list[int]] = defaultdict(list)
        for index, number in enumerate(frames["number"].tolist()):
            for observation in records.get(number, _NO_RECORD).observations:
                indices[observation].append(index)
        for observation, rows in indices.items():
            at_door = int(observation.kind in _DOOR_KINDS)
            self._counts[observation] = responsibilities[at_door][:, rows].sum(axis=1)
            self._recent_alone_rates[observation] = recent[rows].sum()

    def _compute_silence_log_ratio(self, kind: ObservationKind) -> float:
        """Return at most 0, and 0 until a device of this kind has responded to visits."""
        counts: dict[str, Array] = defaultdict(lambda: np.zeros(2))
        for observation, count in self._counts.items():
            if observation.kind is kind and observation.duration_bin != NO_DURATION_BIN:
                counts[observation.source] += count
        totals = self._totals[int(kind in _DOOR_KINDS)]
        silent_rates = (1 - count / totals for count in counts.values())
        return math.log(min([1, *(visitor / alone for visitor, alone in silent_rates)]))

    def compute_evidence(
        self, observation: DeviceObservation, unexplained_rate: float = 0
    ) -> float:
        """Return the evidence for a visitor. `unexplained_rate` bounds the rate without one."""
        prior = self._priors[observation.kind][observation.duration_bin]
        at_door = int(observation.kind in _DOOR_KINDS)
        counts = self._counts.get(observation, 0) + self._prior_totals[at_door] * prior[:2]
        visitor_rate, alone_rate = counts / self._totals[at_door]
        # The recent rates make a device lose its weight as soon as it fails.
        alone_rate = max(alone_rate, unexplained_rate, self._recent_alone_rates.get(observation, 0))
        log_ratio = math.log(visitor_rate / alone_rate) - prior.margin
        return prior.weight * min(max(log_ratio, 0), self._hyperparameters.max_device_evidence)

    def is_visitor_name(self, observation: DeviceObservation) -> bool:
        """Return False for a name that a lock mostly reports without a visit."""
        visitor_count, alone_count = self._counts.get(observation, np.zeros(2))
        return bool(alone_count <= visitor_count + _MAX_RESIDENT_UNLOCKS)


class DeviceEvidence:
    """Stores the observations by frame, and converts them to log-likelihood ratios."""

    def __init__(self, hyperparameters: Hyperparameters) -> None:
        self._hyperparameters = hyperparameters
        self._reliability = _Reliability({}, np.zeros(0, np.void), hyperparameters)
        self.set_state(DeviceState())

    def set_state(self, state: DeviceState) -> None:
        state.records = dict(sorted(state.records.items()))
        self.state = state
        self._active_frames = {
            kind: [
                number
                for number, record in state.records.items()
                if any(observation.kind is kind for observation in record.observations)
            ]
            for kind in _DEVICE_TIMEOUT_FRAMES
        }

    def fit(self, frames: Frames) -> None:
        """Estimate each device's reliability from the posterior columns of `frames`."""
        self._reliability = _Reliability(self.state.records, frames, self._hyperparameters)

    def add_observations(self, time: int, observations: Iterable[DeviceObservation]) -> None:
        """Queue the observations of the minute that starts at `time`, for `score_frame`."""
        self.state.pending.setdefault(time // FRAME_SECONDS, []).extend(observations)

    def discard_pending(self, before_frame: int) -> None:
        """Drop the queued observations of earlier frames, which were not kept."""
        pending = self.state.pending
        self.state.pending = {key: pending[key] for key in pending if key >= before_frame}

    def score_frame(self, frame: np.void, *, suspected: bool, present: bool) -> None:
        """Record a frame's queued observations with their evidence.

        `suspected` and `present` are the detector's visitor state before the frame.
        """
        hyperparameters = self._hyperparameters
        number = int(frame["number"])
        observations = self._merge_observations(number, present=present)
        since_door = int(frame["frames_since_door"])
        if frame["has_opening"]:
            since_door = 0
        elif not frame["door_coverage"]:
            since_door = _EXPLAINED_FRAMES + 1
        if since_door:
            names = [item for item in observations if item.kind is ObservationKind.UNLOCKED_BY]
            observations = [item for item in observations if item not in names]
            if names and since_door <= _MAX_NAME_DELAY_FRAMES:
                self._add_late_names(number - since_door, names)

        evidence: dict[ObservationKind, float] = defaultdict(float)
        for observation in observations:
            if observation.duration_bin != NO_DURATION_BIN:
                rate = self._compute_unexplained_rate(observation, number)
                value = self._reliability.compute_evidence(observation, rate)
                evidence[observation.kind] = max(evidence[observation.kind], value)
        arrival = sum(evidence.pop(kind, 0.0) for kind in _DOOR_KINDS)
        presence = sum(evidence.values())
        if not suspected and since_door >= _CORROBORATED_FRAMES:
            presence *= hyperparameters.uncorroborated_device_weight
        self.state.records[number] = DeviceRecord(
            observations,
            presence_evidence=round(presence, 2),
            arrival_evidence=round(min(hyperparameters.max_device_arrival_evidence, arrival), 2),
            unexplained=not suspected and since_door > _EXPLAINED_FRAMES,
        )
        for kind in self._active_frames.keys() & {item.kind for item in observations}:
            self._active_frames[kind].append(number)

    def _merge_observations(self, number: int, *, present: bool) -> list[DeviceObservation]:
        """Remove a frame's queued observations, and return one for each kind and source."""
        previous = self.state.records.get(number - 1, _NO_RECORD).observations
        bins: dict[tuple[ObservationKind, str], int] = {}
        for kind, source, duration_bin in self.state.pending.pop(number):
            if kind is not ObservationKind.TAG:
                bins[kind, source] = max(duration_bin, bins.get((kind, source), NO_DURATION_BIN))
            elif present or DeviceObservation(kind, source, NO_DURATION_BIN) in previous:
                # A scan during a visit names the visitor, but may be made when leaving.
                bins[kind, source] = NO_DURATION_BIN
            else:
                bins.setdefault((kind, source), duration_bin)
        return [DeviceObservation(*key, duration_bin) for key, duration_bin in bins.items()]

    def _add_late_names(self, number: int, names: list[DeviceObservation]) -> None:
        records = self.state.records
        record = records.get(number, _NO_RECORD)
        observations = list(dict.fromkeys(record.observations + names))
        records[number] = replace(record, observations=observations)
        self.state.records = dict(sorted(records.items()))

    def _compute_unexplained_rate(self, observation: DeviceObservation, number: int) -> float:
        """Return the fraction of recent frames with this or a longer observation, unexplained."""
        count = sum(
            any(
                other[:2] == observation[:2] and other.duration_bin >= observation.duration_bin
                for other in record.observations
            )
            for record in self._iter_records(number - _UNEXPLAINED_WINDOW_FRAMES, number)
            if record.unexplained
        )
        return count / _UNEXPLAINED_WINDOW_FRAMES

    def _iter_records(self, start: int, end: int) -> Iterator[DeviceRecord]:
        """Yield the records in this range of frame numbers, newest first."""
        for number, record in reversed(self.state.records.items()):
            if number < start:
                return
            if number < end:
                yield record

    def get_evidence(self, frames: Frames) -> Array:
        """Return the evidence of presence and of an arrival, shape (n_frames, 2)."""
        evidence = np.zeros((len(frames), 2))
        if not (records := self.state.records):
            return evidence
        awake = (frames["activity"] > 0) & ~frames["quiet_hour"]
        for index, (number, is_awake, has_opening) in enumerate(
            zip(
                frames["number"].tolist(),
                awake.tolist(),
                frames["has_opening"].tolist(),
                strict=True,
            )
        ):
            record = records.get(number, _NO_RECORD)
            if record.presence_evidence or is_awake:
                evidence[index, 0] = record.presence_evidence or self._get_silence_evidence(
                    ObservationKind.COUNTED, number
                )
            if record.arrival_evidence or has_opening:
                evidence[index, 1] = record.arrival_evidence or self._get_silence_evidence(
                    ObservationKind.RANG, number
                )
        return evidence

    def _get_silence_evidence(self, kind: ObservationKind, number: int) -> float:
        active_frames = self._active_frames[kind]
        index = bisect_right(active_frames, number)
        is_working = index > 0 and number - active_frames[index - 1] < _DEVICE_TIMEOUT_FRAMES[kind]
        return self._reliability.silence_evidence[kind] * is_working

    def build_reasons(self, layout: Layout, first_frame: int, last_frame: int) -> list[Reason]:
        """Return the devices' reasons for a visit. Both frame numbers are inclusive."""
        during = self._get_informative_observations(first_frame, last_frame + 2)
        at_start = self._get_informative_observations(first_frame, first_frame + 2)
        guests = dict(layout.known_visitors)
        names = Counter(guests[item.source] for item in during if item.source in guests)
        lock_names = [item.source for item in at_start if item.kind is ObservationKind.UNLOCKED_BY]
        reasons = [Reason(ReasonCode.KNOWN_VISITOR, text=name) for name, _ in names.most_common()]
        reasons += [Reason(ReasonCode.UNLOCKED_BY, text=name) for name in lock_names[-1:]]
        if any(item.kind is ObservationKind.COUNTED and item.duration_bin > 0 for item in during):
            reasons.append(Reason(ReasonCode.PEOPLE_COUNTED))
        if any(item.kind is ObservationKind.RANG for item in at_start):
            reasons.append(Reason(ReasonCode.RANG))
        return reasons

    def _get_informative_observations(self, start: int, end: int) -> Sequence[DeviceObservation]:
        """Return the observations that are evidence of a visitor or name one, newest first."""
        return [
            observation
            for record in self._iter_records(start, end)
            for observation in record.observations
            if self._is_informative(observation, record)
        ]

    def _is_informative(self, observation: DeviceObservation, record: DeviceRecord) -> bool:
        if observation.kind is ObservationKind.UNLOCKED_BY:
            return self._reliability.is_visitor_name(observation)
        if observation.duration_bin == NO_DURATION_BIN:
            return observation.kind is ObservationKind.TAG
        has_evidence = record.presence_evidence or record.arrival_evidence
        return bool(has_evidence and self._reliability.compute_evidence(observation))

    def erase_range(self, start: float, end: float) -> None:
        """Delete the observations of the frames that overlap this time."""

        def is_kept(number: int) -> bool:
            return not start - FRAME_SECONDS < number * FRAME_SECONDS <= end

        records = self.state.records
        pending = self.state.pending
        self.set_state(
            DeviceState(
                {number: records[number] for number in filter(is_kept, records)},
                {number: pending[number] for number in filter(is_kept, pending)},
            )
        )
