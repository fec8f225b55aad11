"""The commands."""

import csv
import os
import subprocess
import sys

import pytest
from helpers import CASES, ROOT, tabplan

from tabplan import book


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from tabplan.cli import main; main(['--help']); assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    assert "reproduce" in subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")


def test_learn(cli, tmp_path):
    printed = cli("learn", "dyna-maze", "--steps", 1000, "--out", tmp_path)
    assert "truly worth 0.513342. The optimum is 0.513342" in printed and "# G\n" in printed and "→" in printed
    names = {"policy.csv", "values.csv", "action_values.csv", "learning_curve.csv", "policy.png", "learning_curve.png"}
    assert {path.name for path in tmp_path.iterdir()} == names | {".tabplan.json"}
    rows = {row["state"]: row for row in csv.DictReader((tmp_path / "policy.csv").read_text().splitlines())}
    assert (rows["r1c8"]["action"], float(rows["r1c8"]["value"])) == ("up", 1)


def test_learn_as_json(cli):
    result = cli(
        "learn",
        "gym:FrozenLake-v1",
        "--set",
        "map_name=8x8",
        "--model",
        "last",
        "--planning-steps",
        3,
        "--steps",
        "1e3",
        "--json",
    )
    assert (result["real_steps"], result["planning_updates"], len(result["policy"])) == (1000, 3000, 64)
    assert result["policy_value"] <= result["optimal_value"] == pytest.approx(0.414640362)
    assert cli("learn", "gym:Blackjack-v1", "--steps", 100, "--json")["optimal_value"] is None
    assert "the default: it has none of its own" in cli("learn", "riverswim", "--steps", 100)


def test_solve(cli):
    assert cli("solve", CASES / "money-pump.csv", "--gamma", 1, "--json")["start_value"] == "inf"
    assert cli("solve", CASES / "no-way-out.csv", "--gamma", 1, "--json")["start_value"] == "-inf"
    assert cli("solve", "dyna-maze", "--start", "8,2", "--goal", "r5c8", "--json")["start_value"] == pytest.approx(
        0.95**2
    )
    assert cli("solve", "gambler", "--start", 75, "--method", "lrtdp", "--json")["start_value"] == pytest.approx(
        0.64, abs=1e-6
    )
    short = ["solve", "inventory", "--method", "value-iteration", "--max-updates", 100]
    assert "Not converged: the budget ran out" in cli(*short, status=1)
    assert cli(*short, "--json", status=1)["converged"] is False


@pytest.mark.parametrize("problem", ["racetrack", "rod", "car-rental", "gambler", "gym:CliffWalking-v1", "gym:Taxi-v4"])
def test_every_kind_of_picture(cli, tmp_path, problem):
    cli("solve", problem, "--out", tmp_path, *["--horizon", 3] * (problem == "gambler"))
    assert (tmp_path / "policy.png").stat().st_size > 10_000


@pytest.mark.parametrize("planner", ["mcts", "rollout", "heuristic-search"])
def test_decide(cli, tmp_path, planner):
    result = cli("decide", "tic-tac-toe", "--state", "XX./OO./...", "--planner", planner, "--out", tmp_path, "--json")
    assert result["action"] == 2 and result["values"]["2"] == 1 and result["simulations"] > 0
    assert (tmp_path / "tree.png").exists()


def test_a_problem_from_a_python_file_may_print(cli, tmp_path):
    code = "import tabplan as tp\nprint('hello')\n"
    code += "line = tp.Simulator(lambda s, a, rng: (s + a, -1, s + a == 0), [-1, 1])\n"
    (tmp_path / "mine.py").write_text(code)
    assert cli("decide", f"{tmp_path}/mine.py:line", "--state", 1, "--seconds", 0.05, "--json")["action"] == -1
    assert cli("solve", f"{ROOT}/examples/fifteen_puzzle.py:puzzle", "--method", "rtdp", status=2)


def test_evaluate(cli, tmp_path):
    cli("solve", "dyna-maze", "--out", tmp_path)
    assert "Value at the start: 0.513342" in cli("evaluate", "dyna-maze", tmp_path / "policy.csv")
    assert cli("evaluate", "forest", "random", "--start", 2, "--horizon", 1, "--json")["start_value"] == (4 + 2) / 2


def test_what_people_type(cli, tmp_path):
    assert "--method" in cli("help", "solve")
    assert cli("learn", "forest", "--steps", "1,000", "--json")["real_steps"] == 1000
    grid = cli("compare", "forest", "--vary", "alpha=0.1", "--vary", "alpha=1", "--runs", 1, "--steps", 9, "--json")
    assert {row["agent"] for row in grid["results"]} == {"dyna-q alpha=0.1", "dyna-q alpha=1"}
    lake = cli("solve", "gym:FrozenLake-v1", "--set", "is_slippery=no", "--json")
    assert lake["start_value"] == pytest.approx(0.99**5)
    (tmp_path / "shut.txt").write_text("S.#G")
    assert "No goal can be reached from the start" in cli("solve", tmp_path / "shut.txt")


def test_list(cli):
    assert "dyna-maze" in cli("list") and "dyna-q+" in cli("list", "--json")["agents"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "dyna-mase"], "Did you mean 'dyna-maze'"),
        (["learn", "nothing.csv"], "no such file"),
        (["learn", "dyna-maze", "--steps", "many"], "--steps"),
        (["learn", "dyna-maze", "--epsilon", "2"], "epsilon must be"),
        (["learn", "dyna-maze", "--seed", "-1"], "seed must be"),
        (["learn", "dyna-maze", "--out", __file__], "is a file, not a folder"),
        (["learn", "dyna-maze", "--slip", "0.1"], "given as --set slip=0.1"),
        (["learn", "tic-tac-toe"], "Use decide"),
        (["solve", "gym:Blackjack-v1"], "no table"),
        (["solve", "forest", "--tol", "0"], "tol must be above 0"),
        (["solve", "forest", "--goal", "2"], "goal"),
        (["reproduce", "figure-9.1"], "unknown experiment"),
    ],
)
def test_bad_input(cli, arguments, message):
    assert message in cli(*arguments, status=2)


@pytest.mark.parametrize("name", book.EXPERIMENTS)
def test_the_books_claims_hold(cli, tmp_path, name):
    claims = cli("reproduce", name, "--out", tmp_path, "--json")["claims"]
    assert claims and all(claim["holds"] for claim in claims)
    assert (tmp_path / f"{name}.png").exists() and (tmp_path / f"{name}.csv").exists()


def test_a_claim_can_fail(cli, monkeypatch):
    monkeypatch.setattr(book.dyna_maze, "BOOKS", book.dyna_maze.BOOKS.replace(epsilon=1))
    assert not all(claim["holds"] for claim in cli("reproduce", "figure-8.2", "--json", status=1)["claims"])


@pytest.mark.parametrize(
    "command",
    [
        "compare blocking-maze --set slip=0.1 --runs 1 --steps 2000 --workers 1",
        "learn gambler --search trajectories --acting softmax",
        "solve racetrack --method lrtdp",
        "solve gambler --method prioritized-sweeping",
        "solve car-rental",
        "decide gambler",
        "decide connect-four --planner heuristic-search",
    ],
)
def test_kernels_stay_within_their_arrays(command):
    done = tabplan(*command.split(), env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
    assert done.returncode == 0, done.stderr
