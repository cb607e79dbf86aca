"""Files as people save them give the same result, or a message that names the message."""

from datetime import UTC, datetime, timedelta
import json
from random import Random
from zoneinfo import ZoneInfo

import pytest

from visitor_detection.command.errors import InputError
from visitor_detection.command.home import read_home
from visitor_detection.command.readers import history, intervals
from visitor_detection.command.readers.timestamps import DateOrder, TimeOptions

HEADER = "entity_id,state,last_changed"
HALL = "binary_sensor.hall"
KITCHEN = "binary_sensor.kitchen"
DOOR = "binary_sensor.door"
HOME = {
    "time_zone": "Europe/Berlin",
    "rooms": {"Hall": [HALL], "Küche": [KITCHEN]},
    "doors": [DOOR],
}
JUNE_2 = datetime(2026, 6, 2, tzinfo=UTC)
ROWS = [
    (entity, state, JUNE_2 + timedelta(days=days, seconds=seconds))
    for entity, state, days, seconds in [
        (DOOR, "off", 0, 0),
        (HALL, "off", 0, 0),
        (KITCHEN, "unavailable", 0, 0),
        (HALL, "on", 0, 1805),
        (HALL, "off", 0, 1805),
        (KITCHEN, "on", 0, 1805),
        (KITCHEN, "off", 1, 45_007),
        (KITCHEN, "on", 1, 45_007),
        (DOOR, "on", 11, 80_001),
    ]
]
STATES = {"on": True, "off": False, "unavailable": None}
CHANGES = [(time.timestamp(), entity, STATES[state]) for entity, state, time in ROWS]
BERLIN = ZoneInfo("Europe/Berlin")


def build_export(format_time=lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.000Z", rows=ROWS):
    return (
        "\n".join([HEADER, *(f"{e},{state},{format_time(time)}" for e, state, time in rows)]) + "\n"
    )


def map_export_lines(change):
    return "\n".join(map(change, build_export().splitlines()))


def to_serial_date(time):
    return time.timestamp() / 86400 + 25569


@pytest.fixture
def read_files(tmp_path):
    def read_files(history=None, home=HOME, diary=None, order=None):
        home = json.dumps(home, ensure_ascii=False) if isinstance(home, dict) else home
        history = build_export() if history is None else history
        for name, text in (("history.csv", history), ("home.json", home), ("Diary.CSV", diary)):
            if text is not None:
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_home(tmp_path, time_options=TimeOptions(order))

    return read_files


HISTORY_VARIANTS = {
    "clean": build_export(),
    "byte order mark and CRLF": "\ufeff" + build_export().replace("\n", "\r\n"),
    "CR": build_export().replace("\n", "\r"),
    "semicolons": "sep=;\n" + build_export().replace(",", ";") + ";;\n",
    "tabs": build_export().replace(",", "\t"),
    "quoted and spaced": map_export_lines(lambda line: '"' + line.replace(",", '", "') + '"'),
    "padded capitals": map_export_lines(lambda line: line.upper().replace(",", " , ") + " "),
    "title and blank lines": "Mum's flat\n\n" + build_export().replace("\n", "\n  \n"),
    "header in words": build_export().replace(HEADER, "Entity ID,State,Last changed"),
    "columns reversed": map_export_lines(lambda line: ",".join(reversed(line.split(",")))),
    "extra column in Windows-1252": map_export_lines(lambda line: f"Küche,{line},").encode(
        "cp1252"
    ),
    "other entities": build_export()
    + 'sensor.x,"1,5",yesterday\nlight.y,on,2031-01-01T00:00:00Z\n',
    "two exports joined": build_export() + build_export(),
    "booleans": build_export().replace(",on,", ",TRUE,").replace(",off,", ",FALSE,"),
    "offsets": build_export(lambda time: time.astimezone(BERLIN).isoformat(" ")),
    "no offset": build_export(lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
    "German": build_export(lambda time: f"{time:%d.%m.%y %H:%M:%S}"),
    "British": build_export(lambda time: f"{time:%d/%m/%Y %H:%M:%S}"),
    "American": build_export(lambda time: f"{time.month}/{time.day}/{time:%Y %I:%M:%S %p}"),
    "day numbers": build_export(lambda time: f'"{to_serial_date(time):.9f}"'.replace(".", ",")),
    "Unix time": build_export(lambda time: time.timestamp()),
}


@pytest.mark.parametrize("variant", HISTORY_VARIANTS)
def test_history_variants_give_same_changes(read_files, variant):
    assert read_files(HISTORY_VARIANTS[variant]).changes == CHANGES


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_and_duplicate_rows_give_same_changes(read_files, seed):
    rows = ROWS + ROWS[2:7]
    Random(seed).shuffle(rows)
    assert read_files(build_export(rows=rows)).changes == CHANGES


def test_ambiguous_date_requires_option(read_files):
    text = build_export(lambda time: f"{time:%m/%d/%Y %H:%M:%S}", ROWS[:-1])
    with pytest.raises(InputError, match=r"line 2: .*'06/02/2026 00:00:00'.*--dates"):
        read_files(text)
    assert read_files(text, order=DateOrder.MONTH_FIRST).changes == CHANGES[:-1]


INVALID_HISTORIES = {
    "is empty": "",
    "no rows for any": HEADER,
    "has no column state": build_export().replace("state", "value"),
    "line 1: two columns are named state": build_export().replace(HEADER, HEADER + ",state"),
    "line 1: .* not UTF-8 CSV": build_export().encode("utf-16"),
    "line 11: .* has no last_changed": build_export() + f"{HALL},on",
    "line 11: '' is not an entity id": build_export() + ",on,2026-06-03T10:00:00Z",
    "line 11: the state '21.5'": build_export() + f"{HALL},21.5,2026-06-03T10:00:00Z",
    "line 11: cannot read the time '30:05.0'": build_export() + f"{HALL},on,30:05.0",
    "line 11: cannot read the time '2026-06-31": build_export() + f"{HALL},on,2026-06-31T10:00:00Z",
    "line 11: .* not in the years": build_export() + f"{HALL},on,1970-01-01T00:00:00Z",
    "line 11: a quotation mark": build_export() + f'{HALL},"on,2026-06-03T10:00:00Z',
    "line 2: .* seconds are lost": build_export(lambda time: f"{time:%Y-%m-%d %H:%M}"),
    "lost their seconds": build_export(lambda time: f"{to_serial_date(time):.2f}"),
    "limit of 10 years": build_export() + f"{HALL},on,2062-06-03T10:00:00Z",
}


@pytest.mark.parametrize("message", INVALID_HISTORIES)
def test_invalid_history_error_names_cause(read_files, message):
    with pytest.raises(InputError, match=message):
        read_files(INVALID_HISTORIES[message])


def test_files_beyond_limits_are_rejected(read_files, monkeypatch):
    monkeypatch.setattr(intervals, "MAX_VISITS", 1)
    with pytest.raises(InputError, match="line 3: more visits than the limit of 1"):
        read_files(
            diary="start,end\n2026-06-03 9:00,2026-06-03 9:30\n2026-06-04 9:00,2026-06-04 9:30"
        )
    monkeypatch.setattr(history, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_files(build_export() * 3000)


def test_home_json_variants_give_same_layout(read_files):
    layout = read_files().layout
    assert [(room.name, room.code) for room in layout.rooms] == [("Hall", 1), ("Küche", 3)]
    relaxed = HOME | {"rooms": {"Hall": HALL.upper(), "Küche": [KITCHEN, KITCHEN]}, "note": 1}
    assert (
        read_files(home=json.dumps(relaxed | {"doors": DOOR}).encode("utf-8-sig")).layout == layout
    )


def test_sensor_without_rows_has_note(read_files):
    assert DOOR in read_files(build_export(rows=ROWS[1:-1])).notes[0]


INVALID_HOMES = {
    "line 2: not valid JSON": '{\n"rooms": }',
    "not UTF-8": json.dumps(HOME, ensure_ascii=False).encode("cp1252"),
    'needs "rooms"': "[]",
    "'a' is given twice": '{"rooms": {"a": [], "a": []}}',
    "'door' must be spelt \"doors\"": {"rooms": HOME["rooms"], "time_zone": "UTC", "door": DOOR},
    'needs a "time_zone"': {"rooms": HOME["rooms"]},
    "unknown time zone": HOME | {"time_zone": "../Berlin"},
    "at least 2 rooms": HOME | {"rooms": {"a": [HALL]}},
    "room 'b' has no sensor": HOME | {"rooms": {"a": [HALL], "b": []}},
    "room 'b' must be a list": HOME | {"rooms": {"a": [HALL], "b": 3}},
    "in room 'a' and in room 'b'": HOME | {"rooms": {"a": [HALL], "b": [HALL]}},
    "in room 'Hall' and in the doors": HOME | {"doors": [HALL]},
    "limit of 50": HOME | {"rooms": {str(n): [f"a.{n}"] for n in range(51)}},
    "limit of 500": HOME | {"doors": [f"a.{n}" for n in range(500)]},
}


@pytest.mark.parametrize("message", INVALID_HOMES)
def test_invalid_home_json_error_names_cause(read_files, message):
    with pytest.raises(InputError, match=f"home.json.*{message}"):
        read_files(home=INVALID_HOMES[message])


@pytest.mark.parametrize(
    "rows",
    [
        "2026-06-03T07:00:00Z,2026-06-03T11:30:00Z",
        "2026-06-03 9:00,2026-06-03 13:30,the carer",
        "3.6.2026 9:00,3.6.2026 13:30\n,\n3.6.2026 9:00,3.6.2026 13:30",
        "2026/06/03 11:00 am,2026/06/03 1:30 pm\n2026/06/03 9:00 am,2026/06/03 12:00 pm",
    ],
)
def test_diary_uses_local_time_and_merges_overlaps(read_files, rows):
    start = datetime(2026, 6, 3, 9, tzinfo=BERLIN).timestamp()
    assert read_files(diary="Start,End\n" + rows).diary == [(start, start + 4.5 * 3600)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2026-06-03 10:00,2026-06-03 09:00", "line 2: the end .* is not after the start"),
        ("2026-06-03 10:00,", "line 2: cannot read the time ''"),
        ("2026-06-03,2026-06-04", "line 2: .* needs a date and a time of day"),
        ("2026-10-25 02:30,2026-10-25 09:00", "line 2: .* the clocks changed"),
        ("2026-06-03 10:00,2027-06-03 11:00", "limit of 60 days"),
    ],
)
def test_invalid_diary_error_names_cause(read_files, row, message):
    with pytest.raises(InputError, match=message):
        read_files(diary=f"start,end\n{row}\n")
