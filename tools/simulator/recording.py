"""Runs a simulation, and holds its sensor history and ground truth."""

from collections.abc import Iterable
import csv
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
import json
import math
from operator import itemgetter
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from visitor_detection.engine.config import Layout, Room
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import DAY, Interval

from .household import Household
from .motion_sensors import SensorSimulator
from .partner import simulate_phone
from .pulses import Pulses, merge_pulses
from .random_faults import StateSeries, add_random_faults, override_state, sample_outages
from .scenario import Scenario, SimulationRandom
from .visits import TrueVisit


@dataclass
class Recording:
    """A simulated home. `changes` is sorted by time and starts with each initial state."""

    rooms: dict[str, list[str]]
    doors: list[str]
    time_zone: str
    changes: list[Change]
    visits: list[TrueVisit]
    absences: list[Interval]
    ignore: list[str]
    plans: list[Interval] = field(default_factory=list)
    sensors: str = "medium"
    devices: dict[str, Any] = field(default_factory=dict)
    """Additional keyword arguments for `Layout`. `write` omits them."""

    @property
    def layout(self) -> Layout:
        rooms = (
            Room(name, 2 * index + 1, tuple(entity_ids))
            for index, (name, entity_ids) in enumerate(self.rooms.items())
        )
        zone = ZoneInfo(self.time_zone)
        return Layout(tuple(rooms), tuple(self.doors), zone, tuple(self.ignore), **self.devices)

    def write(self, directory: Path, group: str = "standard", learning_days: int = 7) -> None:
        """Write the home to `directory` as `home.json`, `about.json` and CSV files."""
        directory.mkdir(parents=True, exist_ok=True)
        home = {"time_zone": self.time_zone, "rooms": self.rooms, "doors": self.doors}
        home |= {"ignore": self.ignore} if self.ignore else {}
        (directory / "home.json").write_text(json.dumps(home, indent=2))
        metadata = {"group": group, "sensors": self.sensors, "learning_days": learning_days}
        (directory / "about.json").write_text(json.dumps(metadata, indent=2))
        state_names: dict[object, str] = {True: "on", False: "off", None: "unavailable"}
        exported_sources = replace(self, devices={}).layout.sources
        changes_by_source = sorted(
            (change for change in self.changes if change[1] in exported_sources), key=itemgetter(1)
        )
        _write_csv(
            directory / "history.csv",
            ("entity_id", "state", "last_changed"),
            (
                (key, state_names[state], _format_timestamp(time))
                for time, key, state in changes_by_source
            ),
        )
        _write_csv(
            directory / "visits.csv",
            TrueVisit._fields,
            (
                (
                    _format_timestamp(visit.start),
                    _format_timestamp(visit.end),
                    visit.visitors,
                    visit.kind,
                )
                for visit in self.visits
            ),
        )
        if self.plans:
            _write_csv(
                directory / "plans.csv",
                ("start", "end"),
                (map(_format_timestamp, plan) for plan in self.plans),
            )


def simulate(scenario: Scenario) -> Recording:
    """Simulate `scenario`. Equal scenarios give equal recordings."""
    rng = SimulationRandom(scenario.seed)
    local_start = datetime.fromtimestamp(scenario.start, ZoneInfo(scenario.time_zone))
    midnight = local_start.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    start_time = scenario.start
    end_time = scenario.start + scenario.days * DAY
    seconds = end_time - midnight
    household = Household(scenario, rng)
    household.simulate_days(math.ceil(seconds / DAY))

    pulses: dict[str, Pulses] = {}
    rooms: dict[str, list[str]] = {}
    sensor_simulator = SensorSimulator(scenario, household.building, rng, seconds)
    for room, sensors in sensor_simulator.generate_pulses().items():
        rooms[room] = [f"binary_sensor.{room}_{name}" for name in sensors]
        pulses.update(zip(rooms[room], sensors.values(), strict=True))
    doors = []
    for door in ("front", "back")[: (1 + household.building.back_door) * scenario.door]:
        times = np.array(
            [opening[1:] for opening in household.building.openings if opening[0] == door]
        )
        doors.append(f"binary_sensor.{door}_door")
        pulses[doors[-1]] = merge_pulses(*times.reshape(-1, 2).T)

    ignore = ["binary_sensor.vacuum_running"] if scenario.vacuum and rng.bernoulli(0.5) else []
    pulses |= dict.fromkeys(ignore, merge_pulses(*np.array(household.vacuum_runs).reshape(-1, 2).T))

    outages = sample_outages(rng, seconds)
    loss_probability = (
        rng.log_uniform(0.01, 0.15)
        if scenario.sensors == "objects"
        else rng.log_uniform(0.002, 0.05)
    )
    sources: dict[str, StateSeries] = {}
    for key, (starts, ends) in pulses.items():
        states: StateSeries = [(-math.inf, False)]
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            states += [(start, True), (end, False)]
        if scenario.faults and key not in ignore:
            states = add_random_faults(
                states, rng, seconds, loss_probability if key in doors else None
            )
            for start, length in outages:
                states = override_state(states, start, start + length, None)
        sources[key] = states
    phones: dict[str, StateSeries] = {}
    if household.partner and scenario.phones:
        phones["person.resident"] = simulate_phone(household.absences, rng)
        phones["person.partner"] = simulate_phone(household.partner.absences, rng)
    changes: list[Change] = []
    for key, states in (sources | phones).items():
        initial_state = [state for time, state in states if midnight + time <= start_time][-1]
        changes.append((start_time, key, initial_state))
        changes += [
            (round(midnight + time, 3), key, state)
            for time, state in states
            if start_time < midnight + time < end_time
        ]
    visits = [
        visit._replace(start=midnight + visit.start, end=midnight + visit.end)
        for visit in household.visits
    ]
    return Recording(
        rooms,
        doors,
        scenario.time_zone,
        sorted(changes, key=itemgetter(0)),
        [
            visit._replace(end=min(visit.end, end_time))
            for visit in visits
            if start_time <= visit.start < end_time
        ],
        [(midnight + start, midnight + end) for start, end in household.absences],
        ignore,
        [
            (midnight + start, midnight + end)
            for start, end in household.care.plans
            if start_time <= midnight + start < end_time
        ],
        scenario.sensors,
        {"resident_count": 2, "persons": tuple(phones)} if household.partner else {},
    )


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _format_timestamp(time: float) -> str:
    return (
        datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
