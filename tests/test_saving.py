"""Saved agents."""

import enum
import json
import runpy
import warnings
import zipfile

import numpy as np
import pytest
from helpers import ROOT, from_dict, random_outcomes
from hypothesis import given, settings
from hypothesis import strategies as st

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
        tp.Dyna(model="last", search="sweeps", alpha=0.3),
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


@pytest.mark.parametrize("agent", [tp.Auto(), tp.DynaQ(), tp.PrioritizedSweeping(planning_steps=2)], ids=repr)
@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(0, 400))
def test_saving_at_any_step_changes_nothing(agent, tmp_path_factory, seed, stop):
    world, path = from_dict(random_outcomes(seed, 5, 3, 30), 0.9), tmp_path_factory.mktemp("agents") / "agent"
    tp.learn(world, agent, steps=stop, seed=seed).agent.save(path)
    resumed = tp.learn(world, tp.load_agent(path), steps=500 - stop)
    assert np.array_equal(resumed.q.by_pair, tp.learn(world, agent, steps=500, seed=seed).q.by_pair)


def test_a_model_with_thousands_of_random_pairs_goes_on_exactly(tmp_path):
    world = tp.load("random-task", states=3000, branching=2)
    tp.learn(world, "dyna-q", steps=30_000).agent.save(tmp_path / "agent")
    resumed = tp.learn(world, tp.load_agent(tmp_path / "agent"), steps=3_000)
    assert (np.diff(resumed.model.table.first_outcome) > 1).sum() > 2_048
    assert np.array_equal(resumed.q.by_pair, tp.learn(world, "dyna-q", steps=33_000).q.by_pair)


def test_the_file_holds_what_a_user_would_recognise(tmp_path):
    agent = tp.DynaQ().start(states=["a", "b"], actions=["go"], gamma=0.5)
    for reward, after, ends in (1, "b", False), (1, "b", False), (5, "a", True):
        agent.observe("a", "go", reward, after, ends)
    agent.save(tmp_path / "agent")
    with np.load(tmp_path / "agent") as saved:
        header = json.loads(saved["header.json"])
        assert (header["format"], header["states"], header["settings"]["epsilon"]) == (3, ["'a'", "'b'"], 0.1)
        assert [saved[f"model.{name}"].tolist() for name in ("next_state", "reward", "count")] == [
            [1, -1],
            [1, 5],
            [2, 1],
        ]
        assert saved["values.q"].tolist() == pytest.approx([1 + 3**-0.6 * 4, 0])
        assert saved["experience.visits"].tolist() == [3, 0]


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize(
    "name", ["auto", "dyna-q", "dyna-q+", "bonus-in-acting", "prioritized-sweeping", "last", "known", "own-parts"]
)
def test_each_format_opens_whole_and_goes_on_as_it_would_have(name, format):
    """`values.npz` was made by version 0.2.0, which saved these agents in format 1 and then went on with them."""
    own = runpy.run_path(ROOT / "examples" / "small_backups.py")["agent"] if name == "own-parts" else None
    agent = tp.load_agent(FORMATS / f"slippery-{format}" / f"{name}.agent", agent=own)
    with np.load(FORMATS / "slippery-1" / "values.npz") as expected:
        np.testing.assert_allclose(agent.q.by_pair, expected[f"{name} saved"], atol=1e-8)
        later = tp.learn(tp.load("blocking-maze", slip=0.2, change_at=600), agent, steps=1000)
        if name != "auto":  # which goes on as today's agent
            np.testing.assert_allclose(later.q.by_pair, expected[f"{name} later"], atol=1e-8)
    assert name != "dyna-q" or agent.updates_by_state.sum() == 25_000


@pytest.mark.parametrize("name", ["auto", "known"])
def test_any_index_that_is_out_of_range_is_refused(name, tmp_path):
    with np.load(FORMATS / "slippery-2" / f"{name}.agent") as saved:
        arrays = dict(saved)
    header = arrays.pop("header.json")
    indices = [
        key for key in arrays if key.endswith(("state", "pair", "action", "pairs_met", "starts", "items", "room"))
    ]
    assert len(indices) > 8
    for key in (key for key in indices if arrays[key].size):
        np.savez(path := tmp_path / "wild.npz", **arrays | {key: np.full(arrays[key].shape, 10**9)})
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("header.json", header)
        with pytest.raises(tp.InputError, match="is damaged"):
            tp.load_agent(path)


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
