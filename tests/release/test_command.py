"""Tests the installed command outside the repository, without Home Assistant."""

from datetime import datetime
import json
import subprocess
from zipfile import ZipFile

import pytest
from uv import find_uv_bin

from tools.instance import INTEGRATION_PATH, REPOSITORY_ROOT
from tools.simulator import Scenario, simulate

EXPECTED_PACKAGES = {
    "jinja2",
    "markupsafe",
    "mashumaro",
    "numpy",
    "typing-extensions",
    "visitor-detection",
}


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    ("source", "python"), [("wheel", "3.14"), ("wheel", "3.15"), ("git", "3.15"), ("clone", "3.14")]
)
def test_installed_command_finds_visits(source, python, dist, repository, tmp_path):
    requirement = {
        "wheel": next(dist.glob("*.whl")),
        "git": f"git+{repository.as_uri()}",
        "clone": repository,
    }[source]
    uv = find_uv_bin()
    environment = tmp_path / "environment"
    run_command(uv, "venv", "--quiet", "--python", python, environment, cwd=tmp_path)
    run_command(uv, "pip", "install", "--quiet", "--python", environment, requirement, cwd=tmp_path)
    installed = run_command(
        uv, "pip", "list", "--python", environment, "--format=json", cwd=tmp_path
    )
    assert {package["name"] for package in json.loads(installed)} == EXPECTED_PACKAGES

    recording = simulate(Scenario(seed=2, days=10))
    recording.write(tmp_path / "home")
    output = run_command(
        environment / "bin/visitor-detection", "replay", "home", "--json", cwd=tmp_path
    )
    starts = [
        datetime.fromisoformat(visit["start"]).timestamp() for visit in json.loads(output)["visits"]
    ]
    detected = [
        visit
        for visit in recording.visits
        if any(abs(visit.start - start) < 120 for start in starts)
    ]
    assert len(detected) > len(recording.visits) / 3

    program = (
        "import visitor_detection as vd; [getattr(vd, name) for name in vd.__all__];"
        "print(len(vd.replay(vd.read_home('home')).visits))"
    )
    assert int(run_command(environment / "bin/python", "-c", program, cwd=tmp_path)) == len(starts)


def test_wheel_contains_every_engine_file(dist):
    engine = REPOSITORY_ROOT / INTEGRATION_PATH / "engine"
    files = {
        f"visitor_detection/engine/{path.relative_to(engine)}"
        for path in engine.rglob("*.*")
        if path.suffix != ".pyc"
    }
    with ZipFile(next(dist.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if "/engine/" in name} == files
