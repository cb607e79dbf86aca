"""Loads a recorded home, with its planned and its true visits, for playback."""

import csv
from datetime import datetime
import json
from operator import itemgetter
from pathlib import Path

from tools.instance import Playback
from tools.simulator import Recording
from visitor_detection.engine.units import DAY, Interval

from .care_month import GRACE, SimulatedPlannedVisit

_LEARNING_PERIOD = 3 * DAY
"""The start of the recording, which goes into the recorder and is not played."""
_STATES = {"on": True, "off": False}


def load_recorded_home(
    directory: Path, max_days: int
) -> tuple[Playback, list[SimulatedPlannedVisit]]:
    """Return the playback and the planned visits of up to `max_days` after the learning period.

    `directory` has `home.json`, `history.csv`, `plans.csv` and the true visits in `visits.csv`.
    """
    home = json.loads((directory / "home.json").read_text())
    changes = [
        (_parse_time(row["last_changed"]), row["entity_id"], _STATES.get(row["state"]))
        for row in _read_rows(directory / "history.csv")
    ]
    changes.sort(key=itemgetter(0))
    live_start = changes[0][0] + _LEARNING_PERIOD
    end = min(changes[-1][0], live_start + max_days * DAY)
    visits = _read_intervals(directory / "visits.csv")
    planned_visits = [
        SimulatedPlannedVisit(*planned, _find_visit(planned, visits))
        for planned in _read_intervals(directory / "plans.csv")
        if live_start <= planned[0] and planned[1] + GRACE < end
    ]
    recording = Recording(
        home["rooms"],
        home["doors"],
        home["time_zone"],
        [change for change in changes if change[0] <= end],
        [],
        [],
        [],
    )
    return Playback(recording, changes[0][0], live_start, (live_start, live_start)), planned_visits


def _find_visit(planned: Interval, visits: list[Interval]) -> Interval | None:
    """Return the longest of `visits` that overlaps `planned` and its grace periods."""
    overlapping = (
        (start, end)
        for start, end in visits
        if start < planned[1] + GRACE and planned[0] - GRACE < end
    )
    return max(overlapping, key=lambda visit: visit[1] - visit[0], default=None)


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _read_intervals(path: Path) -> list[Interval]:
    return [(_parse_time(row["start"]), _parse_time(row["end"])) for row in _read_rows(path)]


def _parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
