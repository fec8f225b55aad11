"""Saved agents."""

import enum
import runpy
import warnings

import numpy as np
import pytest
from helpers import ROOT

import tabplan as tp

FORMATS = ROOT / "tests" / "formats"


@pytest.mark.parametrize(
    "agent",
    [
        None,
        tp.DynaQ(),
        tp.DynaQPlus(),
        tp.PrioritizedSweeping(planning_steps=2),
        tp.Dyna(model="known", search="trajectories"),
    ],
    ids=repr,
)
def test_a_loaded_agent_goes_on_exactly(agent, tmp_path):
    world = tp.load("blocking-maze", slip=0.1)
    tp.learn(world, agent, steps=707, seed=2).agent.save(tmp_path / "agent")
    resumed, whole = (
        tp.learn(world, tp.load_agent(tmp_path / "agent"), steps=800),
        tp.learn(world, agent, steps=1507, seed=2),
    )
    assert np.array_equal(resumed.q.by_pair, whole.q.by_pair)
    assert (resumed.planning_updates, resumed.total_reward) == (whole.planning_updates, whole.total_reward)


def test_own_parts_need_their_settings(tmp_path):
    agent = runpy.run_path(ROOT / "examples" / "own_part.py")["agent"]
    run = tp.learn("dyna-maze", agent, steps=2000)
    run.agent.save(tmp_path / "agent")
    with pytest.raises(tp.InputError, match="agent="):
        tp.load_agent(tmp_path / "agent")
    assert np.array_equal(tp.load_agent(tmp_path / "agent", agent=agent).parts.search.path, run.agent.parts.search.path)


@pytest.mark.parametrize("name", ["auto", "dyna-q", "dyna-q+", "prioritized-sweeping"])
def test_format_1_keeps_opening(name):
    agent = tp.load_agent(FORMATS / f"{name}-1.agent")
    assert agent.real_steps == 3000
    assert agent.q[(1, 8), "up"] == 1 and agent.policy[1, 8] == "up"
    assert tp.learn("dyna-maze", agent, steps=100).real_steps == 3100


def test_a_bad_file_is_refused(tmp_path):
    good = FORMATS / "dyna-q-1.agent"
    with pytest.raises(tp.InputError, match="not those of forest"):
        tp.load_agent(good, "forest")
    (tmp_path / "cut").write_bytes(good.read_bytes()[:3000])
    arrays = dict(np.load(good))
    arrays["agent.model.successor"][1] = 10**9
    np.savez(tmp_path / "wild.npz", **arrays)
    for name in "cut", "wild.npz":
        with pytest.raises(tp.InputError, match=f"{name} is damaged"):
            tp.load_agent(tmp_path / name)


def test_through_the_command_line(cli, tmp_path):
    cli("learn", "dyna-maze", "--agent", "dyna-q", "--steps", 900, "--save", tmp_path / "a")
    resumed = cli("learn", "dyna-maze", "--resume", tmp_path / "a", "--steps", 900, "--json")
    assert resumed["policy"] == cli("learn", "dyna-maze", "--agent", "dyna-q", "--steps", 1800, "--json")["policy"]


def test_labels_that_cannot_be_saved_come_back_with_the_problem(tmp_path):
    move = enum.Enum("Move", {"left": -1, "right": 1})
    mdp = tp.MDP.from_function(frozenset([0]), list(move), lambda s, a: [(1, s, a.value)], 0.9)
    tp.learn(mdp, steps=10).agent.save(tmp_path / "agent")
    assert tp.learn(mdp, tp.load_agent(tmp_path / "agent"), steps=10).policy == {frozenset([0]): move.right}
    assert tp.load_agent(tmp_path / "agent", mdp).policy == {frozenset([0]): move.right}


def test_an_agent_keeps_its_discount_and_says_so_in_a_new_model():
    run = tp.learn(maze := tp.load("dyna-maze"), gamma=0.5, steps=10)
    with warnings.catch_warnings(action="error"):
        assert [tp.learn(same, run, steps=1).problem.gamma for same in (maze, "dyna-maze")] == [0.5, 0.5]
    with pytest.warns(UserWarning, match="its own gamma, 0.5, and not 0.95"):
        tp.learn(tp.load("dyna-maze", slip=0.1), run.agent, steps=1)
