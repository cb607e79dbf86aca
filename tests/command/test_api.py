"""Tests the public API of the `visitor_detection` package."""

from dataclasses import asdict
import json
from pathlib import Path
import re
import subprocess
import sys

import pytest

import visitor_detection as vd
from visitor_detection.engine.units import HOUR, MINUTE

API_DOCS = (Path(__file__).parents[2] / "docs/python.md").read_text()


def test_docs_list_every_export_and_example_runs(home_directory, monkeypatch, capsys):
    assert set(re.findall(r"^\| `(\w+)[(`]", API_DOCS.split("## Results")[0], re.MULTILINE)) == {
        name for name in vd.__all__ if getattr(vd, name)
    }
    monkeypatch.chdir(home_directory.parent)
    exec(re.search(r"```python\n(.*?)```", API_DOCS, re.DOTALL)[1])
    assert 0 < float(capsys.readouterr().out.splitlines()[-2]) <= 1


@pytest.mark.slow
def test_score_matches_compare_command(run_command, home_directory):
    home = vd.read_home(str(home_directory))
    metrics = vd.score(vd.replay(home, "mmpp"), vd.read_visits(home_directory / "visits.csv", home))
    assert (
        asdict(metrics)
        == json.loads(run_command("compare", home_directory, "--json").out)["methods"]["mmpp"]
    )


def test_room_codes_reproduce_hourly_entropies(template_directory):
    home = vd.read_home(template_directory)
    codes = vd.room_codes(home)
    for hour in vd.replay(home, "mpe").hours[24:]:
        series = [codes[minute] for minute in range(hour.start, hour.start + HOUR, MINUTE)]
        measures = (vd.shannon_entropy, vd.permutation_entropy, vd.multiscale_permutation_entropy)
        assert [measure(series) for measure in measures] == pytest.approx(
            [hour.values[key] for key in ("shen", "peren", "mpe")], abs=1e-5
        )


def test_invalid_input_raises_input_error(home_directory):
    with pytest.raises(vd.InputError, match="unknown time zone"):
        vd.read_home(home_directory, times_in="Berlin")


@pytest.mark.slow
def test_import_is_lazy():
    program = (
        "import sys, visitor_detection as vd; assert 'numpy' not in sys.modules;"
        "vd.read_home; assert not {'homeassistant', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
