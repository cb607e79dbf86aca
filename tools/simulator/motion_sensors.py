"""Converts the activities in a home to the pulses of its motion sensors."""

from collections.abc import Iterator

import numpy as np

from .object_sensors import ObjectSensorSimulator
from .person import Activity, Building
from .pulses import EventSampler, Pulses, TimeArray, merge_pulses
from .scenario import Scenario, SimulationRandom

HOLD_SECONDS = {"fast": (4, 12), "medium": (18, 45), "slow": (55, 125), "very-slow": (140, 240)}


class SensorSimulator:
    """Places sensors in the rooms and generates their pulses."""

    def __init__(
        self, scenario: Scenario, building: Building, rng: SimulationRandom, seconds: float
    ) -> None:
        self.scenario = scenario
        self.building = building
        self.rng = rng
        self.sampler = EventSampler(rng, seconds)
        self.objects = ObjectSensorSimulator(self.sampler)
        self.activities = {
            room: [activity for activity in building.activities if activity.room == room]
            for room in building.parent_rooms
        }
        # Sampled once per room, so that sensors with overlapping views are correlated.
        self.movements = {
            room: self._sample_movements(activities) for room, activities in self.activities.items()
        }
        self.walking_movements = {
            room: self.sampler.sample_movements(
                [activity for activity in activities if activity.pose == "walk"]
            )
            for room, activities in self.activities.items()
        }

    def _sample_movements(self, activities: list[Activity]) -> TimeArray:
        if not self.scenario.bursty:
            return self.sampler.sample_movements(activities)
        visibility = {"sit": 0.25, "eat": 0.5}
        return self.sampler.sample_bursts(
            [
                activity._replace(rate=activity.rate * visibility.get(activity.pose, 1))
                for activity in activities
            ]
        )

    def generate_pulses(self) -> dict[str, dict[str, Pulses]]:
        """Return the pulses by room and sensor name."""
        scenario = self.scenario
        rng = self.rng
        monitored_rooms = [
            room
            for room in self.building.parent_rooms
            if not rng.bernoulli(
                scenario.unmonitored_room_probability / (4 if room in ("living", "kitchen") else 1)
            )
        ]
        if len(monitored_rooms) < 2:
            monitored_rooms = ["kitchen", "bathroom"]
        monitored_rooms = list(scenario.monitored_rooms) or monitored_rooms
        default_hold = rng.log_uniform(*HOLD_SECONDS.get(scenario.sensors, HOLD_SECONDS["medium"]))
        rooms: dict[str, dict[str, Pulses]] = {}
        for room in monitored_rooms:
            room_sensors = (
                self.objects.generate_pulses(room, self.activities[room])
                if scenario.sensors == "objects"
                else self._generate_motion_sensors(room, default_hold)
            )
            rooms[room] = dict(room_sensors) or {"motion": self._simulate_pir(room, 2)}
        sensor_count = sum(len(sensors) for sensors in rooms.values())
        for index in range(sensor_count, scenario.sensor_count or 0):
            room = monitored_rooms[index % len(monitored_rooms)]
            rooms[room][f"motion_{index + 3}"] = self._simulate_pir(room, default_hold)
        return rooms

    def _generate_motion_sensors(self, room: str, hold: float) -> Iterator[tuple[str, Pulses]]:
        """Yield `(name, pulses)` for the PIR and radar sensors of `room`."""
        rng = self.rng
        mixed = self.scenario.sensors == "mixed"
        has_radar = mixed and rng.bernoulli(0.25)
        if has_radar:
            yield "presence", self._simulate_radar(room)
        if mixed:
            hold = rng.log_uniform(*HOLD_SECONDS[rng.choice(list(HOLD_SECONDS))])
        if not has_radar or rng.bernoulli(0.4):
            yield "motion", self._simulate_pir(room, hold)
        if rng.bernoulli(0.3 if room == "living" else 0.05):
            yield "motion_2", self._simulate_pir(room, hold)

    def _simulate_pir(self, room: str, hold: float) -> Pulses:
        """Simulate a PIR with a hold time of `hold` seconds, crosstalk and false triggers."""
        rng = self.rng
        triggers = [
            self.sampler.subsample(self.movements[room], rng.uniform(0.55, 1)),
            self.sampler.sample_false_triggers(rng.log_uniform(0.2, 6)),
        ]
        for other in self.building.get_adjacent_rooms(room):
            if rng.bernoulli(0.3):
                triggers.append(
                    self.sampler.subsample(self.movements[other], rng.log_uniform(0.03, 0.4))
                )
                triggers.append(
                    self.sampler.subsample(
                        self.walking_movements[other], rng.log_uniform(0.05, 0.6)
                    )
                )
        if self.scenario.faults and rng.bernoulli(0.06):
            triggers.append(self.sampler.sample_false_triggers(rng.log_uniform(15, 60)))
        if self.scenario.faults and rng.bernoulli(0.05):
            triggers.append(self.sampler.sample_false_bursts(rng.log_uniform(0.1, 1)))
        times = np.concatenate(triggers)
        if rng.bernoulli(0.12):
            return _simulate_non_retriggering_pir(np.sort(times), hold)
        return merge_pulses(times, times + hold)

    def _simulate_radar(self, room: str) -> Pulses:
        """Simulate a presence radar, which also detects breathing."""
        rng = self.rng
        people = [activity for activity in self.activities[room] if activity.pose != "animal"]
        hold = rng.log_uniform(10, 60)
        breathing_rate = rng.log_uniform(3, 15)
        triggers = [
            self.movements[room],
            self.sampler.sample_movements(
                [activity._replace(rate=breathing_rate) for activity in people]
            ),
        ]
        if rng.bernoulli(0.2):
            triggers.append(np.array([closed for _, _, closed in self.building.openings]))
        times = np.concatenate(
            [*triggers, self.sampler.sample_false_triggers(rng.log_uniform(0.2, 6))]
        )
        return merge_pulses(times, times + hold)


def _simulate_non_retriggering_pir(times: TimeArray, hold: float) -> Pulses:
    """Return pulses of `hold` seconds, ignoring triggers during a pulse."""
    starts = [-np.inf]
    for time in times.tolist():
        if time > starts[-1] + hold + 0.5:
            starts.append(time)
    return np.array(starts[1:]), np.array(starts[1:]) + hold
