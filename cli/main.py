"""The subcommands of `visitor-detection`, and its exit statuses."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
import io
import os
from pathlib import Path
import sys

from visitor_detection.engine.detectors import Method
from visitor_detection.engine.detectors.base import Sensitivity
from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.units import DAY, Interval

from . import api, compare, output
from .errors import InputError
from .frames import compute_room_codes
from .home import Home, find_file, find_history, read_labelled_visits, read_visits
from .methods import ENTROPY_PARAMETER_NAMES, SVM_PARAMETER_NAMES, MethodParameters, run_method
from .parser import create_parser
from .replay import Replay
from .report import get_report_period, write_report
from .splits import evaluate_splits

EXIT_INVALID_INPUT = 1
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141
_IN_SAMPLE_NOTE = (
    "auto ships with parameters that were fitted to CASAS hh homes, so on those homes its figures "
    "are not held-out accuracy. scripts/fit gives leave-one-home-out figures."
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parse_arguments(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _COMMANDS[options.command](options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again on exit, which would raise a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return _report_error("interrupted", EXIT_INTERRUPTED)
    except InputError as error:
        return _report_error(str(error))
    except OSError as error:
        return _report_error(f"{error.filename or 'cannot write'}: {error.strerror}")
    except MemoryError:
        pass  # The traceback references the allocated objects until this block is left.
    else:
        return 0
    return _report_error("out of memory. Use a shorter history, or one with fewer entities")


def _parse_arguments(arguments: Sequence[str] | None) -> Namespace:
    """Parse and validate `arguments`. The method parameters are stored in `parameters`."""
    parser = create_parser()
    options = parser.parse_args(arguments)
    names = (*ENTROPY_PARAMETER_NAMES, *SVM_PARAMETER_NAMES)
    keywords = {name: value for name, value in vars(options).items() if name in names}
    has_several_methods = options.command == "compare" or vars(options).get("compare")
    try:
        options.parameters = MethodParameters.from_keywords(
            options.sensitivity, keywords, "" if has_several_methods else options.method
        )
    except ValueError as error:
        parser.error(str(error))
    if len(vars(options).get("paths", ())) > 1 and (options.visits or options.splits):
        parser.error("--visits and --splits apply to a single home")
    return options


def _report_error(message: str, exit_status: int = EXIT_INVALID_INPUT) -> int:
    print(f"visitor-detection: {message}", file=sys.stderr)
    return exit_status


def _read_home(path: Path, options: Namespace) -> Home:
    return api.read_home(
        path,
        rooms=options.rooms,
        doors=options.doors,
        time_zone=options.time_zone,
        times_in=options.times_in,
        dates=options.dates,
    )


def _read_ground_truth(home: Home, path: Path, options: Namespace) -> list[Interval] | None:
    """Read the actual visits from --visits, visits.csv or the history's labels, in that order."""
    if visits_path := options.visits or find_file(path, "visits.csv"):
        return read_visits(home, visits_path)
    return read_labelled_visits(home, find_history(path))


def _print_result(text: str, notes: list[str], options: Namespace) -> None:
    print(text)
    for note in notes:
        print(note, file=sys.stderr if options.json or options.csv else sys.stdout)


def _collect_notes(home: Home, *results: Replay) -> list[str]:
    notes = list(home.notes)
    for result in results:
        notes += output.get_training_notes(result)
        notes += output.get_gap_notes(result)
        notes += output.get_fault_notes(result)
        settings = result.settings
        if settings.method is not Method.AUTO and settings.sensitivity is not Sensitivity.BALANCED:
            notes.append("--sensitivity applies to the method auto alone.")
    return list(dict.fromkeys(notes))


def _run_replay(options: Namespace) -> None:
    home = _read_home(options.path, options)
    result = run_method(home, options.method, options.parameters)
    notes = _collect_notes(home, result)
    if options.json:
        text = output.format_json(result, notes)
    else:
        text = output.format_csv(result) if options.csv else output.format_table(result)
    _print_result(text, notes, options)


def _run_report(options: Namespace) -> None:
    home = _read_home(options.path, options)
    if not home.plans:
        raise InputError(f"{options.path} has no plans.csv with planned visits during the history")
    period = get_report_period(home, options.start, options.end)
    result = run_method(home, options.method, options.parameters)
    catalog = MessageCatalog.for_language(options.language)
    write_report(result, period, catalog, options.path.resolve().name, options.output)
    print(f"Wrote {options.output}", *_collect_notes(home, result), sep="\n")


def _run_compare(options: Namespace) -> None:
    comparison = compare.pool_comparisons(
        [(str(path), _compare_home(path, options)) for path in dict.fromkeys(options.paths)]
    )
    comparison.notes.append(_IN_SAMPLE_NOTE)
    if options.json:
        text = compare.format_json(comparison)
    else:
        text = compare.format_csv(comparison) if options.csv else compare.format_table(comparison)
    _print_result(text, comparison.notes, options)


def _compare_home(path: Path, options: Namespace) -> compare.Comparison:
    home = _read_home(path, options)
    if (ground_truth := _read_ground_truth(home, path, options)) is None:
        raise InputError(
            f"{path} has no visits.csv, with the real visits' start and end, and no CASAS "
            "activity labels. --visits FILE names another file"
        )
    if options.diary is not None:
        diary_end = home.changes[0][0] + options.diary * DAY
        home = replace(home, diary=[visit for visit in ground_truth if visit[1] <= diary_end])
    try:
        comparison = compare.compare_methods(home, ground_truth, options.parameters)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not options.splits:
        return comparison
    splits = evaluate_splits(home, ground_truth, options.splits, options.parameters.svm)
    return compare.add_splits(comparison, splits)


def _run_plot(options: Namespace) -> None:
    if find_spec("matplotlib") is None:
        raise InputError('plot needs matplotlib: run pip install ".[plot]" in a clone')
    from . import plot  # noqa: PLC0415

    home = _read_home(options.path, options)
    ground_truth = _read_ground_truth(home, options.path, options) or []
    days = plot.select_days(home, options.start, options.days)
    figure = plot.create_figure(options.output)
    methods = options.compare or [options.method]
    results = [run_method(home, method, options.parameters) for method in methods]
    if options.compare:
        plot.draw_methods(figure, results, ground_truth, days)
    elif options.measures:
        plot.draw_measures(figure, results[0], ground_truth, days, compute_room_codes(home))
    else:
        plot.draw_days(figure, results[0], ground_truth, days)
    plot.save_figure(figure, options.output)
    print(f"Wrote {options.output}", *_collect_notes(home, *results), sep="\n")


_COMMANDS = {
    "replay": _run_replay,
    "report": _run_report,
    "compare": _run_compare,
    "plot": _run_plot,
}
