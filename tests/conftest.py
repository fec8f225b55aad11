import pytest
from helpers import strict_json
from hypothesis import HealthCheck, settings

from tabplan.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process, and returns what it printed: as an object, with --json."""

    def run(*arguments, status=0):
        capfd.readouterr()
        actual = main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert actual == status, err
        if status == 2:
            assert out == ""
            return err
        return strict_json(out) if "--json" in arguments else out

    return run
