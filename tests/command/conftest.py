import shutil
from types import SimpleNamespace

import pytest

from tools.simulator import Scenario, simulate
from visitor_detection.command.main import main

JUNE_10 = 1_781_042_400


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory):
    """Five simulated days in Berlin, from 10 to 14 June."""
    home_directory = tmp_path_factory.mktemp("template")
    simulate(Scenario(seed=3, days=5, start=JUNE_10, sensors="slow")).write(home_directory)
    return home_directory


@pytest.fixture
def home_directory(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "home")


@pytest.fixture
def run_command(capsys):
    def run_command(*arguments):
        exit_status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(exit_status=exit_status, out=out, err=err)

    return run_command
