"""Simulates sensors on objects: seats, beds, cupboards, taps and inner doors."""

from collections.abc import Iterator

import numpy as np

from .person import Activity
from .pulses import EventSampler, Pulses, merge_pulses

_CONTACT_COUNTS = {"kitchen": (1, 8), "bathroom": (1, 3), "bedroom": (0, 2)}


class ObjectSensorSimulator:
    """Generates object sensors, with a fault probability drawn per home."""

    def __init__(self, sampler: EventSampler) -> None:
        self.sampler = sampler
        self.rng = sampler.rng
        self.fault_probability = self.rng.choice([0.03, 0.15, 0.4, 0.7])

    def generate_pulses(
        self, room: str, activities: list[Activity]
    ) -> Iterator[tuple[str, Pulses]]:
        """Yield `(name, pulses)` for each sensor in `room`, including stuck periods."""
        for name, (starts, ends) in self._generate_sensors(room, activities):
            if self.rng.bernoulli(self.fault_probability):
                # The sensor stays on until its next pulse.
                gaps = np.diff(starts, append=self.sampler.seconds)
                stuck = self.sampler.random.random(len(starts)) < self.rng.log_uniform(0.03, 0.7)
                yield name, (starts, np.where(stuck, np.maximum(ends, starts + gaps - 1), ends))
            else:
                yield name, (starts, ends)

    def _generate_sensors(
        self, room: str, activities: list[Activity]
    ) -> Iterator[tuple[str, Pulses]]:
        """Yield `(name, pulses)` for a random set of sensors that suits `room`."""
        rng = self.rng
        sampler = self.sampler
        seat_count = rng.choice([0, 1, 1, 2, 3, 4] if room == "living" else [0, 0, 0, 1])
        position_count = max(seat_count, rng.randint(1, 4))
        spillover_probability = rng.log_uniform(0.005, 0.15)
        resting = [
            activity
            for activity in activities
            if activity.pose in ("sit", "eat") or (activity.pose == "sleep" and room != "bedroom")
        ]
        for seat in range(seat_count):
            occupied = [
                activity
                for activity in resting
                if activity.seat_index % position_count == seat
                or rng.bernoulli(spillover_probability)
            ]
            yield f"seat_{seat + 1}", self._simulate_pressure_mat(occupied)
        for side in range(rng.choice([0, 1, 1, 1, 2, 3]) if room == "bedroom" else 0):
            detection_probability = rng.uniform(0.6, 1) if side else 1
            yield (
                f"bed_{side + 1}",
                self._simulate_pressure_mat(
                    [
                        activity
                        for activity in activities
                        if activity.pose in ("sleep", "sit")
                        and rng.bernoulli(detection_probability)
                    ]
                ),
            )
        busy = [activity for activity in activities if activity.pose == "busy"]
        for number in range(rng.randint(*_CONTACT_COUNTS.get(room, (0, 1)))):
            uses = sampler.subsample(sampler.sample_movements(busy), rng.log_uniform(0.002, 0.08))
            seconds = rng.log_uniform(1, 90 if room == "bathroom" else 15)
            yield f"contact_{number + 1}", sampler.sample_pulses(uses, seconds, 1)
        if rng.bernoulli(0.35):
            passes = np.array(
                [activity.start for activity in activities if activity.pose == "walk"]
            )
            yield (
                "doorway",
                sampler.sample_pulses(sampler.subsample(passes, rng.uniform(0.3, 1)), 3, 0.4),
            )
        if rng.bernoulli(0.3):
            active = sampler.sample_movements(
                [activity for activity in activities if activity.pose in ("busy", "walk", "stand")]
            )
            noise = [
                sampler.sample_false_triggers(rng.log_uniform(0.3, 40)),
                sampler.sample_false_bursts(self.fault_probability * rng.log_uniform(0.1, 3)),
            ]
            yield (
                "range",
                sampler.sample_pulses(
                    np.concatenate([sampler.subsample(active, rng.log_uniform(0.15, 1)), *noise]),
                    2,
                    0.9,
                ),
            )

    def _simulate_pressure_mat(self, activities: list[Activity]) -> Pulses:
        """Simulate a mat that is on while occupied, or one that detects only movement."""
        rng = self.rng
        sampler = self.sampler
        if rng.bernoulli(0.1 + self.fault_probability / 2):
            sensitivity = rng.log_uniform(1, 10)
            detected = [
                activity._replace(
                    rate=min(activity.rate * sensitivity * rng.log_uniform(0.2, 5), 8)
                )
                for activity in activities
            ]
            return sampler.sample_pulses(sampler.sample_movements(detected), 1, rng.uniform(0.5, 2))
        starts, ends = merge_pulses(
            np.array([activity.start for activity in activities]),
            np.array([activity.end + 0.5 for activity in activities]),
        )
        shifts = sampler.subsample(sampler.sample_movements(activities), rng.log_uniform(0.005, 1))
        release_starts, release_ends = sampler.sample_pulses(shifts, rng.log_uniform(2, 20), 1.3)
        off_starts, off_ends = merge_pulses(
            np.r_[ends, release_starts], np.r_[starts[1:], [np.inf][: len(starts)], release_ends]
        )
        return np.r_[starts[:1], off_ends[:-1]], off_starts
