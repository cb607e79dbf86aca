"""Tests the ignored sources and the notes on sensor faults."""

import json

import pytest

from tests.engine.frames import build_layout
from visitor_detection.command import output
from visitor_detection.command.home import read_home
from visitor_detection.command.replay import Replay
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from visitor_detection.engine.units import DAY, HOUR

from .conftest import JUNE_10


def add_vacuum(home_directory, *states):
    home = json.loads((home_directory / "home.json").read_text())
    (home_directory / "home.json").write_text(json.dumps(home | {"ignore": ["vacuum.robot"]}))
    with (home_directory / "history.csv").open("a") as history:
        for hour, state in enumerate(states, 10):
            history.write(f"vacuum.robot,{state},2026-06-13T{hour}:00:00.000Z\n")
    return home_directory


def test_vacuum_is_active_while_moving(home_directory):
    states = ("docked", "cleaning", "error", "Returning", "unavailable", "idle")
    home = read_home(add_vacuum(home_directory, *states))
    assert home.layout.ignore_sources == ("vacuum.robot",)
    readings = [state for _, key, state in home.changes if key == "vacuum.robot"]
    assert readings == [False, True, False, True, None, False]


@pytest.mark.slow
def test_resolved_fault_has_one_note(home_directory, run_command, monkeypatch):
    fault = Fault(FaultKind.CHATTERING, "binary_sensor.radar", JUNE_10 + DAY)
    monkeypatch.setattr(
        Preprocessor, "get_faults", lambda _, now: [fault] * (0 < now - fault.since < DAY)
    )
    notes = json.loads(run_command("replay", home_directory, "--json").out)["notes"]
    assert [note for note in notes if "radar" in note] == [
        "'binary_sensor.radar' fired at nothing, and was distrusted, from 2026-06-11 00:00."
    ]


@pytest.mark.parametrize("kind", FaultKind)
def test_every_fault_kind_has_note(kind):
    result = Replay(
        build_layout(),
        DetectionSettings(),
        0,
        DAY,
        queries=None,
        faults=[Fault(kind, "door", HOUR)],
    )
    (note,) = output.get_fault_notes(result)
    assert note.startswith("'door' ")
