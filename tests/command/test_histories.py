"""Tests the readers of CASAS files and of Home Assistant's Activity export."""

from datetime import UTC, datetime, timedelta
import json
from random import Random
from zoneinfo import ZoneInfo

import pytest

from visitor_detection.command.api import read_home
from visitor_detection.command.errors import InputError

PACIFIC = ZoneInfo("America/Los_Angeles")
START = datetime(2011, 6, 15, 7, tzinfo=PACIFIC)
ROOMS = {"time_zone": str(PACIFIC), "rooms": {"bed": "M001", "hall": ["MA002"]}, "doors": "D001"}
EVENTS = [
    (0, "M001", "ON"),
    (3.5, "T001", "21.5"),
    (4, "M001", "OFF"),
    (9, "BATP001", "100"),
    (60.25, "MA002", "ON"),
    (61, "M099", "ON"),
    (62, "D001", "OPEN"),
    (70, "D001", "CLOSE"),
]
CHANGES = [
    *((-1, key, False) for key in ("d001", "m001", "ma002")),
    (0, "m001", True),
    (4, "m001", False),
    (60.25, "ma002", True),
    (62, "d001", True),
    (70, "d001", False),
]


def build_casas(line_format="{d} {t} {s} {m}", events=EVENTS, date="%Y-%m-%d"):
    times = [START + timedelta(seconds=seconds) for seconds, _, _ in events]
    return "".join(
        line_format.format(d=f"{at:{date}}", t=at.time().isoformat(), s=sensor, m=message) + "\n"
        for at, (_, sensor, message) in zip(times, events, strict=True)
    )


@pytest.fixture
def read_history(tmp_path):
    def read_history(text, rooms=ROOMS, **options):
        (tmp_path / "data").write_bytes(text.encode())
        (tmp_path / "map.json").write_text(json.dumps(rooms))
        return read_home(tmp_path / "data", rooms=rooms and tmp_path / "map.json", **options)

    return read_history


def get_relative_changes(home, start=START):
    return [(time - start.timestamp(), key, state) for time, key, state in home.changes]


@pytest.mark.parametrize(
    "text",
    [
        build_casas(),
        build_casas("{d}\t{t}\t{s}\t{m}\t"),
        build_casas("{d} {t}  \t{s} {m}\tR1 wake begin\r"),
        build_casas("{d} {t} {s} {m} Lights on"),
        build_casas('{d},{t},{s},{m},Step_Out="begin"'),
        build_casas("{d} {t} {s} Bedroom Bed {m} Control4-Motion Sleep"),
        "\ufeffdate;time;sensor;message\n\n" + build_casas("{d};{t};{s};{m}").replace(".", ","),
        build_casas('"{d}","{t}","{s}","{m}"', date="%m/%d/%Y"),
        build_casas(events=Random(1).sample(EVENTS * 2, 16)),
    ],
)
def test_casas_variants_give_same_changes(read_history, text):
    assert get_relative_changes(read_history(text)) == CHANGES


def test_unmapped_sensors_have_note_except_measurements(read_history):
    assert read_history(build_casas()).notes[0] == "Not in the room map, so left out: 'm099'."


def test_door_and_motion_sensor_with_same_name_are_separated(read_history):
    events = [(0, "Bed", "ON"), (1, "Out", "ON"), (2, "Out", "OPEN"), (3, "Out", "OFF")]
    rooms = ROOMS | {"rooms": {"bed": "Bed", "hall": "Out.motion"}, "doors": "Out"}
    assert get_relative_changes(read_history(build_casas(events=events), rooms))[4:] == [
        (1, "out.motion", True),
        (2, "out", True),
        (3, "out.motion", False),
    ]


@pytest.mark.parametrize(
    "line", ["2011-06-15 07:00:30 M001 ONc", "2011-06-15 07:0", "2011-06-31 07:00:30 M001 ON"]
)
def test_invalid_lines_are_skipped_up_to_limit(read_history, line):
    home = read_history(build_casas() + line + "\n" + build_casas() * 20)
    assert get_relative_changes(home) == CHANGES
    assert "Left out 1 damaged line of data, first line 9" in home.notes[0]
    with pytest.raises(InputError, match=r"line 9: .* 1 of 9 lines are damaged"):
        read_history(build_casas() + line)


def test_numbered_sensors_without_map_are_listed(read_history):
    with pytest.raises(InputError, match=r"--rooms.*'m001', 'm099', 'ma002'. Contacts: 'd001'"):
        read_history(build_casas(), None)


def test_times_in_sets_zone_of_naive_timestamps(read_history):
    home = read_history(build_casas(), times_in="UTC")
    assert get_relative_changes(home, START.replace(tzinfo=UTC)) == CHANGES
    assert home.layout.time_zone == PACIFIC
    rows = [f"{key},on,2011-06-15 07:00:00" for key in ("m001", "ma002")]
    export = "\n".join(["entity_id,state,last_changed", *rows])
    assert read_history(export, times_in=str(PACIFIC)).changes[0][0] == START.timestamp()
    assert read_history(export).changes[0][0] == START.replace(tzinfo=UTC).timestamp()


def test_repeated_local_hour_is_missing_data(read_history):
    events = ["00:30:00 M001 ON", "01:50:00 M001 OFF", "01:10:00 M001 ON", "02:30:00 M001 ON"]
    home = read_history("".join(f"2011-11-06 {event}\n" for event in events), doors=[])
    midnight = datetime(2011, 11, 6, tzinfo=PACIFIC)
    assert [(time / 3600, on) for time, _, on in get_relative_changes(home, midnight)[1:]] == [
        (0.5, True),
        (1, None),
        (3, False),
        (3.5, True),
    ]
    assert "The clocks changed on 2011-11-06" in home.notes[1]


ACTIVITY = """\
time,entity_id,state,event_type,name,message,source,context_id,context_user_id
2026-06-01T10:09:00.000Z,binary_sensor.hall,off,,,,,,
2026-06-01T10:08:00.000Z,,,,Home Assistant,started,,,
2026-06-01T10:05:00.000Z,,,,Home Assistant,stopped,,,
2026-06-01T10:04:00.000Z,automation.lamp,,,"Lamp, hall",triggered by ""x"",,01A,
2026-06-01T10:03:00.000Z,binary_sensor.hall,,,Hall,was dusted,,,
2026-06-01T10:02:00.000Z,event.den,2026-06-01T10:02:00.000+00:00,motion,,,,,
2026-06-01T10:00:01.000Z,binary_sensor.hall,on,,,,,,
"""


def test_activity_export_has_initial_states_and_outages(read_history):
    rooms = {"time_zone": "UTC", "rooms": {"hall": "binary_sensor.hall", "den": "event.den"}}
    changes = get_relative_changes(
        read_history(ACTIVITY * 2, rooms), datetime(2026, 6, 1, 10, tzinfo=UTC)
    )
    hall, den = ([(t, on) for t, key, on in changes if name in key] for name in ("hall", "den"))
    assert hall == [(0, False), (1, True), (300, None), (480, True), (540, False)]
    assert den == [(0, False), (120, True), (121, False), (300, None), (480, False)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["activity.csv", "history.txt"])
def test_all_history_formats_give_same_visits(run_command, home_directory, kind):
    expected = run_command("replay", home_directory, "--method", "mpe", "--csv").out
    rows = [
        line.split(",") for line in (home_directory / "history.csv").read_text().splitlines()[1:]
    ]
    (home_directory / "history.csv").unlink()
    if kind == "activity.csv":
        lines = ["time,entity_id,state", *sorted(f"{at},{key},{on}" for key, on, at in rows)[::-1]]
    else:
        zone = ZoneInfo("Europe/Berlin")
        local = (datetime.fromisoformat(at).astimezone(zone) for _, _, at in rows)
        lines = [f"{t:%F %T.%f} {key} {on}" for t, (key, on, _) in zip(local, rows, strict=True)]
    (home_directory / kind).write_text("\n".join(lines))
    assert run_command("replay", home_directory, "--method", "mpe", "--csv").out == expected
    assert expected.count("\n") > 2


@pytest.mark.parametrize("time", ["time", "last_changed"])
@pytest.mark.parametrize(
    ("event_type", "is_motion"),
    [("motion", True), ("press_end", True), ("Motion Cleared", False), ("camera-sound", False)],
)
def test_events_are_filtered_by_type_or_noted(read_history, time, event_type, is_motion):
    rooms = {"time_zone": "UTC", "rooms": {"hall": "binary_sensor.hall", "den": "event.den"}}
    rows = [
        f"{time},entity_id,state,event_type",
        "2026-06-01T10:00:00Z,event.den,unknown",
        f"2026-06-01T10:01:00Z,event.den,2026-06-01T10:01:00Z,{event_type}",
        f"2026-06-01T10:02:00Z,event.den,unavailable,{event_type}",
    ]
    typed = read_history("\n".join(rows), rooms)
    untyped = read_history("\n".join(",".join(row.split(",")[:3]) for row in rows), rooms)
    for home, pulses, has_note in ((typed, is_motion, False), (untyped, True, True)):
        states = [state for _, _, state in home.changes]
        assert (states.count(True), states[-1]) == (pulses, None)
        assert ("does not give the type of the events of 'event.den'" in home.notes[0]) == has_note


def test_event_entity_without_map_is_excluded(read_history):
    text = ACTIVITY + "2026-06-01T10:00:00.000Z,binary_sensor.bed,on\n"
    assert "Not taken for motion sensors: 'event.den'." in read_history(text, None, doors=[]).notes


def test_unknown_format_error_lists_supported_formats(read_history):
    with pytest.raises(InputError, match=r"last_changed is missing.*Activity.*CASAS lines such"):
        read_history(build_casas(date="%d %b %Y"))
