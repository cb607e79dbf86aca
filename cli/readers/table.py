"""Row readers: CSV files with a header, and log files with one record per line."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
import csv
from itertools import islice
from operator import itemgetter
from pathlib import Path
import re
import sys
from typing import ClassVar, Self, TextIO

from ..errors import InputError, format_value
from ..progress import Progress

MEGABYTE = 1_000_000
PROGRESS_ROWS = 100_000
MAX_INVALID_FRACTION = 0.01
"""The published logs have a few corrupt lines. A larger fraction indicates another format."""
_SEPARATORS = ",;\t"
_MAX_HEADER_LINE = 50
_MAX_HEADER_LENGTH = 10_000
_PARTIAL_TIMESTAMP = re.compile(r"\d:\d|^\d{4}-")

# Regular expressions for the parts of a log line. `TIMESTAMP` captures the date and the time.
LINE_START = r'[\s,;"\ufeff]*+'
DELIMITER = r'[\s,;"]++'
FIELD = r'[^\s,;"]++'
TIMESTAMP = (
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}})(?:T|{DELIMITER})"
    r'(\d\d?:\d\d(?::\d\d)?(?:\.\d++|,\d++(?=[;"\t]))?(?: ?[AP]M\b|Z|[-+]\d\d:?\d\d)?)'
)


def check_size(path: Path, max_megabytes: int) -> None:
    """Raise InputError if the file is larger than `max_megabytes`."""
    if path.stat().st_size > max_megabytes * MEGABYTE:
        raise InputError(f"{path} is larger than the limit of {max_megabytes} MB")


class RowReader:
    """Iterates over a text file's rows, and tracks the line number for error messages."""

    def __init__(self, path: Path, max_megabytes: int) -> None:
        check_size(path, max_megabytes)
        self.path = path

    @property
    def line_number(self) -> int:
        """The line on which the latest row ended."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        raise NotImplementedError

    def matches_format(self) -> bool:
        """Return whether the start of the file has this reader's format."""
        raise NotImplementedError

    def create_error(self, cause: str, line_number: int | None = None) -> InputError:
        """Return an error for `line_number`, by default the current line."""
        return InputError(f"{self.path}, line {line_number or self.line_number}: {cause}")

    def open(self) -> TextIO:
        # The relevant columns contain only ASCII, so the encoding of the others does not matter.
        return self.path.open(encoding="utf-8-sig", errors="replace", newline="")

    def copy(self) -> Self:
        """Return a reader of the same file that iterates independently."""
        return copy(self)


class Table(RowReader):
    """Reads the named `columns` of a CSV file, in any order and with any common separator.

    If the header has any of `optional_columns`, each row ends with all of them.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        max_megabytes: int,
        optional_columns: Sequence[str] = (),
    ) -> None:
        super().__init__(path, max_megabytes)
        self.columns = columns
        self._optional_columns = optional_columns
        self.has_optional_columns = False
        self._header_line_number = 0
        self._reader = csv.reader(())

    @property
    def line_number(self) -> int:
        return self._header_line_number + self._reader.line_num

    def matches_format(self) -> bool:
        return self.get_header_error() is None

    def get_header_error(self) -> InputError | None:
        """Return the reason why the file has no valid header, or None if it has one."""
        with self.open() as file:
            try:
                self._read_header(file)
            except InputError as error:
                return error
        return None

    def is_blank_or_header(self, cells: Sequence[str]) -> bool:
        """Return whether a row is empty, or repeats the header as concatenated files do."""
        names = tuple(map(_normalize_column_name, cells))
        return not any(names) or names == tuple(self.columns[: len(names)])

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        with self.open() as file:
            separator, header = self._read_header(file)
            select_cells = self._create_selector(header)
            self._reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for row in self._reader:
                    try:
                        yield select_cells(row)
                    except IndexError:
                        if self.is_blank_or_header(row):
                            continue
                        missing = [name for name in self.columns if header.index(name) >= len(row)]
                        raise self.create_error(
                            f"{format_value(separator.join(row))} has no {' or '.join(missing)}"
                        ) from None
            except csv.Error as error:
                raise self.create_error(
                    f"a quotation mark here or above is out of place ({error})"
                ) from None

    def _create_selector(self, header: list[str]) -> Callable[[list[str]], tuple[str, ...]]:
        """Return a function that extracts the requested cells from a row."""
        select_required = itemgetter(*map(header.index, self.columns))
        if not self.has_optional_columns:
            return select_required
        indexes = [
            header.index(name) if name in header else sys.maxsize for name in self._optional_columns
        ]
        return lambda row: (
            *select_required(row),
            *(row[index] if index < len(row) else "" for index in indexes),
        )

    def _read_header(self, file: TextIO) -> tuple[str, list[str]]:
        """Advance `file` past the header, and return the separator and the column names."""
        fewest_missing = list(self.columns)
        for line_number, line in enumerate(islice(file, _MAX_HEADER_LINE), 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=separator))
                header = list(map(_normalize_column_name, cells))
                if missing := [name for name in self.columns if name not in header]:
                    fewest_missing = min(fewest_missing, missing, key=len)
                    continue
                self._header_line_number = line_number
                self.has_optional_columns = not set(header).isdisjoint(self._optional_columns)
                if duplicates := [name for name in self.columns if header.count(name) > 1]:
                    raise self.create_error(f"two columns are named {duplicates[0]}", line_number)
                return separator, header
        expected = ",".join(self.columns)
        if not self.path.stat().st_size:
            raise InputError(f"{self.path} is empty; it needs the columns {expected}")
        if len(fewest_missing) < len(self.columns):
            raise InputError(
                f"{self.path} has no column {' or '.join(fewest_missing)}; it needs {expected}"
            )
        raise self.create_error(
            f"the header {expected} is missing, or the file is not UTF-8 CSV", 1
        )


def _normalize_column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


class LogFile(RowReader):
    """Reads the lines that match `line_pattern`, and tolerates a few invalid ones."""

    line_pattern: ClassVar[re.Pattern[str]]
    line_description: ClassVar[str]

    def __init__(self, path: Path, max_megabytes: int) -> None:
        super().__init__(path, max_megabytes)
        self._line_number = 0
        self._invalid_lines: list[tuple[int, str]] = []

    @property
    def line_number(self) -> int:
        return self._line_number

    def matches_format(self) -> bool:
        with self.open() as file:
            return any(map(self.line_pattern.match, islice(file, _MAX_HEADER_LINE)))

    def iter_matches(self) -> Iterator[re.Match[str]]:
        """Yield the match of each valid line. Lines without a timestamp are ignored."""
        self._invalid_lines = []
        match_line = self.line_pattern.match
        with self.open() as file, Progress(f"Reading {self.path.name}") as progress:
            for self._line_number, line in enumerate(file, 1):
                if not self._line_number % PROGRESS_ROWS:
                    progress.update(f"{self._line_number:,} lines")
                if match := match_line(line):
                    yield match
                elif _PARTIAL_TIMESTAMP.search(line):
                    self.skip_line(f"{format_value(line.strip())} is not {self.line_description}")

    def skip_line(self, cause: str | InputError) -> None:
        """Record the current line as invalid. Raises InputError early if there are too many."""
        prefix = str(self.create_error(""))
        self._invalid_lines.append((self._line_number, str(cause).removeprefix(prefix)))
        if len(self._invalid_lines) > MAX_INVALID_FRACTION * max(self._line_number, PROGRESS_ROWS):
            self.check_invalid_lines()

    def check_invalid_lines(self) -> list[str]:
        """Return a note on the invalid lines, if any. Raises InputError if there are too many."""
        if not (count := len(self._invalid_lines)):
            return []
        line_number, cause = self._invalid_lines[0]
        if count > MAX_INVALID_FRACTION * self._line_number:
            raise self.create_error(
                f"{cause}. {count} of {self._line_number} lines are damaged", line_number
            )
        lines = f"{count} damaged line{'s' * (count > 1)}"
        return [f"Left out {lines} of {self.path.name}, first line {line_number}: {cause}."]
