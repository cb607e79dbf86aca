import sys

import pytest

pytestmark = pytest.mark.slow


def test_week_plot_shows_measure_threshold_doors_and_visits(run_command, home_directory, tmp_path):
    assert (
        run_command(
            "plot", home_directory, "--start", "2026-06-12", "-o", tmp_path / "week.svg"
        ).exit_status
        == 0
    )
    svg = (tmp_path / "week.svg").read_text()
    for label in ("Multiscale", "Threshold", "Door opening", "Visit found", "Real visit"):
        assert label in svg
    assert [day for day in range(10, 17) if f"2026-06-{day} " in svg] == [12, 13, 14]


def test_default_output_is_png(run_command, home_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Wrote week.png" in run_command("plot", home_directory, "--method", "auto").out
    assert (tmp_path / "week.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--start", "2026-07-01"], "outside the history"), (["-o", "week.doc"], "end its name in")],
)
def test_invalid_options_are_rejected(run_command, home_directory, options, message):
    assert message in run_command("plot", home_directory, *options).err


def test_missing_matplotlib_error_names_extra(run_command, home_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '".[plot]"' in run_command("plot", home_directory).err


def test_measures_plot_shows_room_codes_and_each_measure(run_command, home_directory, tmp_path):
    assert (
        run_command(
            "plot", home_directory, "--measures", "--days", 2, "-o", tmp_path / "a.svg"
        ).exit_status
        == 0
    )
    svg = (tmp_path / "a.svg").read_text()
    for label in ("Room code", "hall 1", "Shannon", "Permutation", "Multiscale", "Room changes"):
        assert label in svg
    assert [day for day in range(10, 17) if f"2026-06-{day} " in svg] == [13, 14]


def test_auto_plot_shows_probability(run_command, home_directory, tmp_path):
    run_command("plot", home_directory, "--method", "auto", "--days", 1, "-o", tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_text()
    assert "<!-- Probability of a visitor -->" in svg
    assert "entropy" not in svg


def test_compare_plot_has_row_for_each_method(run_command, home_directory, tmp_path):
    run_command("plot", home_directory, "--compare", "mmpp,MPE-paper", "-o", tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_text()
    for label in ("mmpp: Filtered probability", "mpe-paper: Multiscale", "Score", "Threshold"):
        assert label in svg
