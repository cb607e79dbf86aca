"""The command-line options."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from datetime import date
from pathlib import Path

from visitor_detection.engine.detectors import Method
from visitor_detection.engine.detectors.base import Sensitivity
from visitor_detection.engine.reporting.catalog import LANGUAGES

from .methods import METHOD_NAMES
from .readers.timestamps import DateOrder
from .splits import DEFAULT_SPLIT_COUNT, MAX_SPLIT_COUNT

_HOME_HELP = "a folder with history.csv, home.json and perhaps others, or a history file"


def create_parser() -> ArgumentParser:
    """Return the parser. It stores the subcommand's name in `command`."""
    parser = ArgumentParser(
        prog="visitor-detection",
        description="Find visits in the history of a home's motion and door sensors.",
    )
    subparsers = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for name, help_text, add_options in (
        ("replay", "list the visits", _add_replay_options),
        ("report", "write the report on the planned visits in plans.csv", _add_report_options),
        ("compare", "score every method against the real visits", _add_compare_options),
        ("plot", "draw a week", _add_plot_options),
    ):
        subparser = subparsers.add_parser(name, help=help_text)
        add_options(subparser)
        _add_input_options(subparser)
        if name != "report":
            _add_method_parameters(subparser)
    return parser


def _add_replay_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FOLDER", type=Path, help=_HOME_HELP)
    _add_method_option(parser, METHOD_NAMES)
    _add_format_options(parser, "visits, live state and entropies", "visits, for a spreadsheet")


def _add_report_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FOLDER", type=Path, help=_HOME_HELP)
    _add_method_option(parser, tuple(map(str, Method)))
    parser.add_argument(
        "--start", type=_parse_date, metavar="DATE", help="its first day (default: the history's)"
    )
    parser.add_argument(
        "--end",
        type=_parse_date,
        metavar="DATE",
        help="the day after its last (default: the history's)",
    )
    parser.add_argument("--language", choices=LANGUAGES, default="en")
    parser.add_argument(
        "-o",
        "--output",
        type=_parse_report_path,
        default="report.html",
        metavar="FILE",
        help="a .html, .csv or .json file (default: %(default)s)",
    )


def _add_compare_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="FOLDER", type=Path, nargs="+", help=f"{_HOME_HELP}; several are pooled"
    )
    parser.add_argument(
        "--diary", type=int, metavar="DAYS", help="use the first days' real visits as the diary"
    )
    parser.add_argument(
        "--splits",
        type=_parse_split_count,
        nargs="?",
        const=DEFAULT_SPLIT_COUNT,
        metavar="N",
        help="also test svm on N random splits (%(const)s without N), as Petersen et al. do",
    )
    _add_visits_option(parser)
    _add_format_options(parser, "the figures, for a program", "the figures, for a spreadsheet")


def _add_plot_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FOLDER", type=Path, help=_HOME_HELP)
    _add_method_option(parser, METHOD_NAMES, Method.MPE)
    parser.add_argument(
        "--start", type=_parse_date, metavar="DATE", help="its first day (default: the last week)"
    )
    parser.add_argument(
        "--days", type=int, choices=range(1, 8), default=7, metavar="N", help="1 to 7 (default: 7)"
    )
    layouts = parser.add_mutually_exclusive_group()
    layouts.add_argument(
        "--measures",
        action="store_true",
        help="draw the room codes and every measure, one above the other",
    )
    layouts.add_argument(
        "--compare",
        type=_parse_method_names,
        metavar="METHOD,...",
        help="draw these methods on the same days, one above the other",
    )
    _add_visits_option(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default="week.png",
        metavar="FILE",
        help="a .png, .svg or .pdf file (default: %(default)s)",
    )


def _add_method_option(
    parser: ArgumentParser, choices: tuple[str, ...], default: str = Method.AUTO
) -> None:
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=choices,
        default=str(default),
        help="the detector (default: %(default)s)",
    )


def _add_format_options(parser: ArgumentParser, json_help: str, csv_help: str) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help=json_help)
    formats.add_argument("--csv", action="store_true", help=csv_help)


def _add_visits_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--visits", type=Path, metavar="FILE", help="the real visits, in place of visits.csv"
    )


def _add_input_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rooms", type=Path, metavar="FILE", help="a home.json that is elsewhere, as a room map"
    )
    parser.add_argument(
        "--sensitivity",
        choices=list(map(str, Sensitivity)),
        default=Sensitivity.BALANCED,
        help="how much evidence the method auto requires (default: %(default)s)",
    )
    doors = parser.add_mutually_exclusive_group()
    doors.add_argument(
        "--door",
        dest="doors",
        action="append",
        metavar="ENTITY",
        help="an entrance door's contact or lock, in place of those in home.json; may be repeated",
    )
    doors.add_argument(
        "--no-door", dest="doors", action="store_const", const=[], help="use no door sensor"
    )
    parser.add_argument("--time-zone", metavar="ZONE", help="the home's, such as Europe/Berlin")
    parser.add_argument(
        "--times-in",
        metavar="ZONE",
        help="the zone of times without an offset (default: UTC in Home Assistant's downloads, "
        "the home's in other files)",
    )
    parser.add_argument(
        "--dates",
        choices=list(map(str, DateOrder)),
        help="how to read 01/02/2026, where a file leaves it open",
    )


def _add_method_parameters(parser: ArgumentParser) -> None:
    """Add the options that are set in the namespace only if the user gives them."""
    group = parser.add_argument_group("parameters of the -paper methods", argument_default=SUPPRESS)
    group.add_argument("--window", type=int, metavar="MINUTES", help="(default: 60)")
    group.add_argument("--order", type=int, metavar="M", help="embedding dimension (default: 3)")
    group.add_argument("--delay", type=int, metavar="TAU", help="time delay (default: 1)")
    group.add_argument("--scales", type=_parse_scales, metavar="S,...", help="(default: 1,2,3)")
    group.add_argument(
        "--multiplier", type=float, metavar="K", help="threshold = mean + K * SD (default: 1)"
    )
    group = parser.add_argument_group("parameters of svm", argument_default=SUPPRESS)
    group.add_argument("--cost", type=float, metavar="C", help="the penalty (default: 1)")
    group.add_argument("--sigma", type=float, help="the kernel width (default: 1)")


def _parse_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-06-01") from None


def _parse_split_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_SPLIT_COUNT):
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to {MAX_SPLIT_COUNT}")
    return int(text)


def _parse_scales(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of integers such as 1,2,3") from None


def _parse_method_names(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if unknown := [name for name in names if name not in METHOD_NAMES]:
        raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(METHOD_NAMES)}")
    return names


def _parse_report_path(text: str) -> Path:
    if (path := Path(text)).suffix.lower() not in (".html", ".csv", ".json"):
        raise ArgumentTypeError(f"{text!r} does not end in .html, .csv or .json")
    return path
