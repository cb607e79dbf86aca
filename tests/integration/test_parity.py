"""The integration, live or from the recorder, gives the same results as the command's replay."""

from pathlib import Path

import pytest

from custom_components.visitor_detection.engine.units import HOUR
from tools.simulator import Scenario, simulate
from visitor_detection.command.home import read_home
from visitor_detection.command.reasons import word_reasons
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors import DetectionSettings, Method

from .harness import START, STATES, build_options, format_local_time

HOMES = Path(__file__).parents[3] / "shared" / "homes"
ENTROPIES = {"shannon_entropy": "shen", "permutation_entropy": "peren", "multiscale_entropy": "mpe"}
METHODS = {"auto": Method.AUTO, "entropy": Method.MPE}


def load_home(name):
    if name == "simulated":
        return simulate(Scenario(seed=3, days=6, start=START.timestamp(), sensors="slow"))
    if not (HOMES / name).exists():
        pytest.skip(f"The recording {name} is not in ../shared/homes")
    return read_home(HOMES / name)


async def prepare_instance(harness, home):
    await harness.hass.config.async_set_time_zone(str(home.layout.time_zone))
    for entity_id in harness.hass.states.async_entity_ids():
        harness.hass.states.async_remove(entity_id)
    harness.set_time(home.changes[0][0] // 60 * 60)


def summarize_visits(visits):
    return [(v["start"], v["end"], v["door_confirmed"], v["reasons"]) for v in visits]


def summarize_replayed_visits(replayed):
    return [
        (
            format_local_time(v.start),
            v.end and format_local_time(v.end),
            v.door_confirmed,
            word_reasons(v),
        )
        for v in replayed.visits
    ]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["simulated", "ordonez-b", "aras-a"])
async def test_live_entropies_and_visits_match_replay(harness, name, method):
    home = load_home(name)
    end = (home.changes[-1][0] // HOUR + 1) * HOUR + 10
    replayed = replay(home.layout, home.changes, DetectionSettings(METHODS[method]), until=end)
    await prepare_instance(harness, home)
    await harness.set_up(method=method, **build_options(home.layout))

    entropies_by_hour = {}
    changes = list(reversed(home.changes))
    while harness.now < end:
        hour = harness.now // HOUR * HOUR
        while changes and changes[-1][0] < hour + HOUR + 10:
            time, entity_id, state = changes.pop()
            harness.set_time(time)
            harness.set_state(entity_id, STATES[state])
        await harness.fire_time_changed(hour + HOUR + 10)
        if harness.get_state("shannon_entropy") != "unknown":
            entropies_by_hour[hour] = [float(harness.get_state(key)) for key in ENTROPIES]

    assert entropies_by_hour == {
        hour.start: pytest.approx([hour.values[key] for key in ENTROPIES.values()], abs=1e-9)
        for hour in replayed.hours
    }
    assert len(entropies_by_hour) > 100
    assert summarize_visits(await harness.get_visits()) == summarize_replayed_visits(replayed)
    assert replayed.visits or name == "ordonez-b"


@pytest.mark.slow
async def test_visits_after_restarts_match_replay(recorder, harness):
    home = load_home("simulated")
    end = home.changes[-1][0] + 70
    await prepare_instance(harness, home)
    toggle_days = iter([4, 4.5, 5, 5.5, 7])
    next_toggle_time = START.timestamp() + next(toggle_days) * 86400
    for time, entity_id, state in home.changes:
        if time > next_toggle_time:
            harness.set_time(next_toggle_time)
            next_toggle_time = START.timestamp() + next(toggle_days) * 86400
            if harness.entry is None:
                await harness.set_up(**build_options(home.layout))
                assert harness.events == []
            elif harness.is_loaded:
                await harness.unload_entry()
            else:
                await harness.load_entry()
        harness.set_time(time)
        harness.set_state(entity_id, STATES[state])
    harness.set_time(end)
    await harness.load_entry()

    replayed = replay(home.layout, home.changes, until=end)
    assert replayed.visits
    assert summarize_visits(await harness.get_visits()) == summarize_replayed_visits(replayed)
