"""Evaluates every method against the ground truth, and formats the comparison."""

from collections.abc import Sequence
import csv
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from datetime import UTC, tzinfo
import io
import json

from visitor_detection.engine.units import Interval

from .frames import encode_minutes
from .home import Home
from .methods import METHOD_NAMES, MethodParameters, run_method
from .metrics import (
    Evaluation,
    Metrics,
    compute_metrics,
    evaluate_replay,
    select_test_hours,
    select_test_visits,
)
from .output import (
    explain_missing_result,
    format_columns,
    format_local_time,
    format_utc_time,
    get_gap_notes,
)
from .progress import Progress
from .published import apply_published_method
from .replay import PUBLISHED_SUFFIX, Replay
from .splits import Estimate, SplitResult

_ACCURACY_HEADER = (
    ("", "Per hour", "", "", "", "", "Per visit", "", "", "False", "Edge"),
    (
        *("Method", "accuracy", "sensitivity", "specificity", "precision", "F-score"),
        *("recall", "precision", "F1", "a week", "min"),
    ),
)
_CONFUSION_HEADER = ("Per hour", "ROC AUC", "TP", "FN", "FP", "TN")
_METRIC_NAMES = [field.name for field in fields(Metrics)]
_RATE_NAMES = ("sensitivity", "specificity")


@dataclass(frozen=True)
class Comparison:
    """The results of all methods on the same hours of one or more homes."""

    start: float
    end: float
    time_zone: tzinfo
    hours: int
    visits: int
    evaluations: dict[str, list[Evaluation]] = field(repr=False)
    """By method, one item for each home. Empty if the method could not evaluate every home."""
    notes: list[str]
    splits: dict[str, SplitResult | None] = field(default_factory=dict)
    home_count: int = 1

    @property
    def methods(self) -> dict[str, Metrics | None]:
        """The metrics by method, or None for a method without a result."""
        return {
            method: compute_metrics(evaluations) if evaluations else None
            for method, evaluations in self.evaluations.items()
        }


def compare_methods(
    home: Home, ground_truth: list[Interval], parameters: MethodParameters
) -> Comparison:
    """Run every method on `home`, and evaluate the time after the diary and their training."""
    home = replace(home, plans=[])
    minutes = encode_minutes(home)
    results: dict[str, Replay] = {}
    with Progress("Comparing") as progress:
        for number, method in enumerate(METHOD_NAMES, 1):
            progress.update(f"method {number} of {len(METHOD_NAMES)}")
            if method.endswith(PUBLISHED_SUFFIX):
                base = results[method.removesuffix(PUBLISHED_SUFFIX)]
                results[method] = apply_published_method(base, minutes, parameters.entropy)
            else:
                results[method] = run_method(home, method, parameters)
    live_results = [result for result in results.values() if not result.is_published_method]
    start, hours = select_test_hours(live_results)
    first = live_results[0]
    notes = [
        explain_missing_result(item) for item in results.values() if not item.monitored_seconds
    ]
    if not home.diary:
        notes.append("--diary DAYS makes a diary of the first days of the real visits.")
    # All methods are evaluated on the same visits, whatever their own requirements on the data.
    evaluations = {
        method: [
            evaluate_replay(
                replace(result, status_intervals=first.status_intervals), ground_truth, start, hours
            )
        ]
        if result.monitored_seconds
        else []
        for method, result in results.items()
    }
    return Comparison(
        start,
        first.end,
        home.layout.time_zone,
        len(hours),
        len(select_test_visits(ground_truth, start, first)),
        evaluations,
        [*notes, *get_gap_notes(first), *home.notes],
    )


def add_splits(comparison: Comparison, splits: dict[str, SplitResult | None]) -> Comparison:
    """Return `comparison` with the SVM's `splits`, and a note for each that has no result."""
    notes = [
        f"Too few {name} epochs, with company or alone, for random splits."
        for name, result in splits.items()
        if result is None
    ]
    return replace(comparison, splits=splits, notes=[*notes, *comparison.notes])


def pool_comparisons(comparisons: Sequence[tuple[str, Comparison]]) -> Comparison:
    """Pool the hours and visits of several homes. Each note is prefixed with its home's name."""
    homes = [comparison for _, comparison in comparisons]
    if len(homes) == 1:
        return homes[0]
    return Comparison(
        min(home.start for home in homes),
        max(home.end for home in homes),
        UTC,
        sum(home.hours for home in homes),
        sum(home.visits for home in homes),
        {
            method: [home.evaluations[method][0] for home in homes]
            if all(home.evaluations[method] for home in homes)
            else []
            for method in homes[0].evaluations
        },
        [f"{name}: {note}" for name, comparison in comparisons for note in comparison.notes],
        home_count=len(homes),
    )


def format_table(comparison: Comparison) -> str:
    """Return the accuracy table, the confusion counts and the splits as aligned text."""
    zone = comparison.time_zone
    accuracy_rows: list[Sequence[str]] = list(_ACCURACY_HEADER)
    confusion_rows: list[Sequence[str]] = [_CONFUSION_HEADER]
    accuracy_count = _METRIC_NAMES.index("roc_auc")
    for method, metrics in comparison.methods.items():
        values = astuple(metrics) if metrics else [None] * len(_METRIC_NAMES)
        cells = [
            "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"
            for value in values
        ]
        accuracy_rows.append((method, *cells[:accuracy_count]))
        confusion_rows.append((method, *cells[accuracy_count:]))
    tables = [accuracy_rows, confusion_rows]
    split_rows = [
        (
            *(name, str(result.company), str(result.alone)),
            *map(_format_estimate, (result.sensitivity, result.specificity)),
        )
        for name, result in comparison.splits.items()
        if result
    ]
    if split_rows:
        rate_columns = (f"{name} (95%)" for name in _RATE_NAMES)
        tables.append([("svm, random splits", "company", "alone", *rate_columns), *split_rows])
    homes = f" {comparison.home_count} homes" * (comparison.home_count > 1)
    title = (
        f"Scored{homes} from {format_local_time(comparison.start, zone)} "
        f"to {format_local_time(comparison.end, zone)} ({zone}): "
        f"{comparison.hours} hours with data, {comparison.visits} visits"
    )
    sections = [format_columns(rows, right_aligned=range(1, len(rows[0]))) for rows in tables]
    return "\n\n".join([title, *sections]) + "\n"


def _format_estimate(estimate: Estimate) -> str:
    return f"{estimate.mean:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def format_json(comparison: Comparison) -> str:
    return json.dumps(
        {
            "start": format_utc_time(comparison.start),
            "end": format_utc_time(comparison.end),
            "hours": comparison.hours,
            "visits": comparison.visits,
            "methods": {name: item and asdict(item) for name, item in comparison.methods.items()},
            "splits": {name: item and asdict(item) for name, item in comparison.splits.items()},
            "notes": comparison.notes,
        }
    )


def format_csv(comparison: Comparison) -> str:
    """Return one row for each method, and one for each kind of split."""
    bound_columns = [f"{name}_{bound}" for name in _RATE_NAMES for bound in ("low", "high")]
    columns = ["method", *_METRIC_NAMES, *(bound_columns if comparison.splits else ())]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns, lineterminator="\n")
    writer.writeheader()
    for method, metrics in comparison.methods.items():
        writer.writerow({"method": method, **(asdict(metrics) if metrics else {})})
    for split_name, result in comparison.splits.items():
        row: dict[str, object] = {"method": f"svm splits {split_name}"}
        for name in _RATE_NAMES if result else ():
            rate = getattr(result, name)
            row |= {name: rate.mean, f"{name}_low": rate.low, f"{name}_high": rate.high}
        writer.writerow(row)
    return buffer.getvalue().removesuffix("\n")
