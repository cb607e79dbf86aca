"""Loads a home from its directory or from a single history file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from pathlib import Path

from visitor_detection.engine.config import Layout
from visitor_detection.engine.discovery.suggestions import infer_entity_info, suggest_sources
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import Interval

from .errors import InputError, format_value, format_values
from .readers import history
from .readers.casas import VISIT_LABEL, CasasFile
from .readers.intervals import Answer, IntervalReader
from .readers.layout import build_layout, read_layout
from .readers.states import is_event
from .readers.table import Table
from .readers.timestamps import TimeOptions

_HISTORY_FILE_NAMES = ("history.csv", "activity.csv", "history.txt")
_DEFAULT_TIME_OPTIONS = TimeOptions()


@dataclass(frozen=True)
class Home:
    """The input of a replay, and notes on how it was read. It excludes the ground truth."""

    layout: Layout
    changes: list[Change]
    diary: list[Interval] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plans: list[Interval] = field(default_factory=list)
    time_options: TimeOptions = _DEFAULT_TIME_OPTIONS
    answers: list[Answer] = field(default_factory=list)


def find_file(directory: Path, name: str) -> Path | None:
    """Return the file in `directory` whose lower-case name is `name`, if any."""
    if not directory.is_dir():
        return None
    return max((path for path in directory.iterdir() if path.name.lower() == name), default=None)


def find_history(path: Path) -> Path:
    """Return the history file in the directory `path`, or `path` itself if it is a file."""
    if not path.is_dir():
        return path
    for name in _HISTORY_FILE_NAMES:
        if history_path := find_file(path, name):
            return history_path
    *names, last_name = _HISTORY_FILE_NAMES
    raise InputError(f"{path} has no {', '.join(names)} or {last_name}")


def read_home(
    path: Path,
    doors: Sequence[str] | None = None,
    time_zone: tzinfo | None = None,
    time_options: TimeOptions = _DEFAULT_TIME_OPTIONS,
    layout_path: Path | None = None,
) -> Home:
    """Read a home. `layout_path` replaces home.json, and `doors` and `time_zone` override it."""
    history_path = find_history(path)
    notes: list[str] = []
    layout_path = layout_path or find_file(path, "home.json")
    layout = read_layout(layout_path, doors, time_zone) if layout_path else None
    reader = history.open_history(history_path)
    if not isinstance(reader, Table):
        if layout is None:
            rooms, inferred_doors = reader.infer_sensors()
            entrances = inferred_doors if doors is None else doors
            layout = _build_inferred_layout(history_path, rooms, entrances, time_zone, notes)
            notes.append(f"Entrance doors: {format_values(entrances) or 'none'}.")
        histories = history.read_log(reader, time_options, notes, layout)
    elif layout:
        is_source = set(layout.sources).__contains__
        histories = history.read_export(reader, is_source, time_options, notes, layout)
    else:
        histories = history.read_export(
            reader,
            lambda key: key.startswith(("binary_sensor.", "event.")) or key in (doors or ()),
            time_options,
            notes,
        )
        layout = _infer_export_layout(history_path, histories, doors, time_zone, notes)
    if missing := [door for door in doors or () if door not in histories]:
        raise InputError(f"{history_path} has no rows for the door {format_value(missing[0])}")
    if histories.keys().isdisjoint(layout.sensors):
        raise InputError(f"{history_path} has no rows for any of the motion sensors")
    if missing := [key for key in layout.sources if key not in histories]:
        notes.append(f"{history_path.name} has no rows for {format_values(missing)}.")
    changes = history.merge_histories(
        history_path, {key: histories[key] for key in layout.sources if key in histories}
    )
    return _add_optional_files(Home(layout, changes, notes=notes, time_options=time_options), path)


def _add_optional_files(home: Home, directory: Path) -> Home:
    reader = _create_interval_reader(home)
    if path := find_file(directory, "plans.csv"):
        home = replace(home, plans=reader.read_plans(path))
    if path := find_file(directory, "diary.csv"):
        home = replace(home, diary=reader.read_visits(path))
    if path := find_file(directory, "answers.csv"):
        home = replace(home, answers=reader.read_answers(path))
    return home


def read_visits(home: Home, path: Path) -> list[Interval]:
    """Read the actual visits from a CSV list of intervals, or from the labels of a CASAS file."""
    has_header = Table(path, ("start", "end"), history.MAX_MEGABYTES).matches_format()
    if has_header or not CasasFile(path, history.MAX_MEGABYTES).matches_format():
        return _create_interval_reader(home).read_visits(path)
    if (visits := read_labelled_visits(home, path)) is None:
        raise InputError(
            f'{path} has no header start,end and no CASAS labels such as {VISIT_LABEL}="begin"'
        )
    return visits


def read_labelled_visits(home: Home, path: Path) -> list[Interval] | None:
    """Read the visit labels of a CASAS file. Return None for any other file, or without labels."""
    file = CasasFile(path, history.MAX_MEGABYTES)
    return _create_interval_reader(home).read_labels(file) if file.matches_format() else None


def _create_interval_reader(home: Home) -> IntervalReader:
    bounds = (home.changes[0][0], home.changes[-1][0])
    time_zone = home.time_options.time_zone or home.layout.time_zone
    return IntervalReader(bounds, time_zone, home.time_options, home.notes)


def _infer_export_layout(
    path: Path,
    histories: history.Histories,
    doors: Sequence[str] | None,
    time_zone: tzinfo | None,
    notes: list[str],
) -> Layout:
    """Infer the rooms from the entity ids of a Home Assistant export."""
    # The id of an event entity does not distinguish a motion sensor from a button.
    entities = [
        infer_entity_info(key)
        for key in histories
        if key not in (doors or ()) and not is_event(key)
    ]
    suggestion = suggest_sources(entities, histories, time_zone or UTC)
    if doors is None:
        likely_doors = format_values(suggestion.doors)
        raise InputError(
            f"{path} needs --door ENTITY or --no-door, unless its folder is given and "
            "has a home.json" + (f". Likely doors: {likely_doors}" if likely_doors else "")
        )
    layout = _build_inferred_layout(path, suggestion.rooms, doors, time_zone, notes)
    if unused := sorted(set(histories) - set(layout.sources)):
        notes.append(f"Not taken for motion sensors: {format_values(unused)}.")
    return layout


def _build_inferred_layout(
    path: Path,
    rooms: dict[str, list[str]],
    doors: Sequence[str],
    time_zone: tzinfo | None,
    notes: list[str],
) -> Layout:
    """Build a layout from inferred `rooms`, and note the assumptions."""
    try:
        layout = build_layout(rooms, doors, time_zone or UTC)
    except InputError as error:
        raise InputError(f"{path}: {error}. A home.json can name the rooms") from None
    names = ", ".join(room.name for room in layout.rooms)
    notes.append(f"Rooms, guessed from the sensors' names: {names}. A home.json can name them.")
    if time_zone is None:
        notes.append("The home's time zone is taken to be UTC; --time-zone sets it.")
    return layout
