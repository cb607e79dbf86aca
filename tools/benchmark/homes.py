"""The homes that the benchmarks run on."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cli.home import Home, read_home
from tools.instance import REPOSITORY_ROOT
from tools.simulator import Scenario, simulate

_BUSIEST_DIRECTORY = REPOSITORY_ROOT.parent / "shared/homes/sim-01"


def get_busiest_directory(temporary_directory: Path) -> Path:
    """Return the benchmark home sim-01, or simulate a substitute in `temporary_directory`."""
    if _BUSIEST_DIRECTORY.exists():
        return _BUSIEST_DIRECTORY
    simulate(Scenario(days=35, sensors="fast")).write(temporary_directory)
    return temporary_directory


def load_busiest_home() -> Home:
    with TemporaryDirectory() as temporary_directory:
        return read_home(get_busiest_directory(Path(temporary_directory)))


def describe_busiest_home() -> str:
    return (
        "the benchmark home sim-01"
        if _BUSIEST_DIRECTORY.exists()
        else "35 simulated days, fast sensors"
    )


def simulate_home(days: int, sensor_count: int) -> Home:
    recording = simulate(Scenario(days=days, floor_plan="house", sensor_count=sensor_count))
    return Home(recording.layout, recording.changes)


def simulate_care_home(days: int) -> Home:
    recording = simulate(Scenario(days=days, sensors="fast", resident="frail", planned_visits=4))
    return Home(recording.layout, recording.changes, plans=recording.plans)
