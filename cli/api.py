"""The public functions of the `visitor_detection` package."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from visitor_detection.engine.detectors.baselines.svm import SvmParameters
from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.units import Interval

from . import home as home_files
from .compare import Comparison, compare_methods
from .home import Home
from .methods import MethodParameters, run_method
from .metrics import Metrics, compute_metrics, evaluate_replay, select_test_hours
from .readers.layout import parse_time_zone
from .readers.timestamps import DateOrder, TimeOptions
from .replay import Replay
from .splits import DEFAULT_SPLIT_COUNT, SplitResult, evaluate_splits


def read_home(  # noqa: PLR0913
    path: str | PathLike[str],
    *,
    rooms: str | PathLike[str] | None = None,
    doors: Sequence[str] | None = None,
    time_zone: str | None = None,
    times_in: str | None = None,
    dates: str | None = None,
) -> Home:
    """Read a home's directory or a history file. The keywords are the command's options."""
    doors = [doors] if isinstance(doors, str) else doors
    return home_files.read_home(
        Path(path),
        doors and [door.strip().lower() for door in doors],
        parse_time_zone(time_zone) if time_zone else None,
        TimeOptions(
            DateOrder(dates) if dates else None, parse_time_zone(times_in) if times_in else None
        ),
        Path(rooms) if rooms else None,
    )


def read_visits(path: str | PathLike[str], home: Home) -> list[Interval]:
    """Read the actual visits within the history of `home`, from CSV or from CASAS labels."""
    return home_files.read_visits(home, Path(path))


def replay(
    home: Home, method: str = "auto", sensitivity: str = "balanced", **parameters: Any
) -> Replay:
    """Run `method` on `home`. `parameters` are fields of EntropyParameters or SvmParameters."""
    method = method.lower()
    return run_method(home, method, MethodParameters.from_keywords(sensitivity, parameters, method))


def score(result: Replay, visits: Sequence[Interval]) -> Metrics:
    """Evaluate `result` against the actual `visits`, after its diary and its training."""
    ground_truth = merge_intervals(list(visits))
    return compute_metrics([evaluate_replay(result, ground_truth, *select_test_hours([result]))])


def compare(
    home: Home, visits: Sequence[Interval], sensitivity: str = "balanced", **parameters: Any
) -> Comparison:
    """Evaluate every method against the actual `visits`, on the same hours."""
    return compare_methods(
        home, merge_intervals(list(visits)), MethodParameters.from_keywords(sensitivity, parameters)
    )


def random_splits(
    home: Home, visits: Sequence[Interval], splits: int = DEFAULT_SPLIT_COUNT, **parameters: float
) -> dict[str, SplitResult | None]:
    """Evaluate the SVM on seeded random splits. `parameters` are `cost` and `sigma`."""
    return evaluate_splits(home, merge_intervals(list(visits)), splits, SvmParameters(**parameters))
