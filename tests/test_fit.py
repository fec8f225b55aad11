"""From a log to a policy."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import outside_data
from log_makers import behaviour, episodes, gym_logs, random_logs, random_world, score

import tabplan as tp


def assert_honest(found):
    assert found["estimated"] >= 0.9 and found["covered"] >= 0.85 and found["worse_than_logged"] <= 0.05
    if found["plain_bias"] > 5 * found["plain_bias_error"] + 1e-6:
        assert abs(found["bias"]) <= found["plain_bias"] / 4


def test_random_worlds():
    thin, thick = score(random_logs(5)), score(random_logs(50))
    assert thin["plain_bias"] > 3 and thick["width"] < thin["width"] / 3
    for found in thin, thick:
        assert_honest(found)
        assert found["behaviour_covered"] >= 0.85 and found["gain"] >= -2 * found["gain_error"]


@pytest.mark.parametrize(
    ("name", "epsilon", "size", "gamma"),
    [("FrozenLake-v1", 1, 300, 0.99), ("FrozenLake-v1", 0.3, 1000, 0.99), ("CliffWalkingSlippery-v1", 0.3, 30, 0.95)],
)
def test_whole_episodes(name, epsilon, size, gamma):
    assert_honest(found := score(gym_logs(name, epsilon, size, gamma=gamma)))
    # After a random logger, and a handful of successes, caution costs something beside the plain fit's policy.
    assert epsilon == 1 or found["gain"] >= -2 * found["gain_error"]


def frame(*rows, columns=("state", "action", "reward", "next_state", "terminated")):
    return pd.DataFrame(rows, columns=columns)


def test_an_ending_is_not_a_cut():
    stay, cash = ("a", "stay", 1, "a", False), ("a", "cash", 20, "end", True)
    fitted = tp.fit(frame(*[stay, cash] * 40), 0.99)
    assert fitted.policy == {"a": "stay"} and fitted.estimate == pytest.approx(100)
    assert fitted.unseen == [] and fitted.unknown_states == []
    old_style = frame(
        *[(*stay[:4], True, True)] * 40, columns=("state", "action", "reward", "next_state", "done", "truncated")
    )
    assert tp.fit(old_style, 0.99).estimate == pytest.approx(100)


def test_an_unknown_state_is_never_attractive():
    log = frame(*[("a", "stay", -1, "a", False)] * 50, *[("a", "leave", -1, "beyond", False)] * 50)
    fitted = tp.fit(log, 0.9)
    assert fitted.unknown_states == ["beyond"] and "'beyond'" in fitted.notes[1]
    assert fitted.q["a", "leave"] <= fitted.q["a", "stay"] + 1e-6 and np.isnan(fitted.values[1])
    assert fitted.unseen == [("beyond", "stay"), ("beyond", "leave")]
    assert tp.solve(fitted.mdp).start_value == pytest.approx(-10)
    assert tp.fit(log, 0.9, terminal=["beyond"]).policy == {"a": "leave"}


def test_caution_and_the_advice_for_a_state():
    rewards = np.random.default_rng(0).normal(1, 1, 400)
    log = frame(*[("a", "known", reward, "", True) for reward in rewards], ("a", "lucky", 1.6, "", True))
    fitted = tp.fit(log)
    assert tp.solve(fitted.mdp).policy["a"] == "lucky"
    action, tries, margin, stability = fitted.choice("a")
    assert (action, tries) == ("known", 400) and margin > 0 and 0.5 < stability < 0.9
    assert fitted.needs[0][:3] == ("a", "lucky", 1)


def test_starts():
    rows = [(7, "b", "go", 2, "c", True), (8, "a", "go", 1, "b", False), (8, "b", "go", 2, "c", True)]
    log = pd.concat(
        frame(*rows, columns=["episode", *frame().columns]).eval("episode = episode + 2 * @k") for k in range(30)
    )
    assert tp.fit(log, 1).estimate == pytest.approx(2.5)
    assert tp.fit(log.drop(columns="episode"), 1).estimate == pytest.approx(2.5)
    assert tp.fit(log, 1, start="a").estimate == pytest.approx(3)


@pytest.mark.parametrize("order", ["newest first", "shuffled", "by step", "by state"])
def test_starts_whatever_the_order_of_the_rows(order):
    walks = ["abac.", "bbc.", "abac"]  # the last is cut off
    rows = [
        (episode, step, state, "go", 1, after, after == ".")
        for episode, walk in enumerate(walks * 10)
        for step, (state, after) in enumerate(itertools.pairwise(walk))
    ]
    log = frame(*rows, columns=["episode", "step", *frame().columns])
    changed = {
        "newest first": log[::-1],
        "shuffled": log.sample(frac=1, random_state=0),
        "by step": log.sort_values("step", kind="stable"),
        "by state": log.sort_values("state", ascending=False),
    }[order]
    mdp = tp.fit(changed).mdp
    assert dict(zip(mdp.states, mdp.start)) == pytest.approx({"a": 2 / 3, "b": 1 / 3, "c": 0, ".": 0})


def test_missing_rows_are_not_taken_for_a_shuffle():
    rows = [(1, "a", "go", 0, "b", False), (1, "c", "go", 0, "a", False), (2, "a", "go", 0, "b", False)]
    fitted = tp.fit(frame(*rows, (2, "c", "go", 0, "d", True), columns=["episode", *frame().columns]))
    assert fitted.mdp.start[0] == 1 and "first row is taken as its start" in fitted.notes[0]


@pytest.mark.parametrize("end", ["3", "3.0", 3])
def test_next_states_that_pandas_wrote_as_floats(end):
    log = frame(*[("1", "go", 1, "2.0", False), ("2", "go", 10, "3.0", False)] * 30)
    assert tp.fit(log, 1, terminal=[end]).estimate == pytest.approx(11)


def test_newest_first_with_no_episodes():
    log = frame(*[("a", "go", 100, "b", False), ("b", "go", 10, "c", False), ("c", "go", 1, "end", True)] * 30)
    assert tp.fit(log[::-1], 1).estimate == pytest.approx(111)


def test_a_thin_log_gives_no_estimate():
    fitted = tp.fit(random_world(0, 1)[1], 0.9)
    assert fitted.estimate is None and fitted.interval is None and "too thin" in fitted.notes[-1]
    assert len(fitted.policy) == 10


def test_every_source_gives_the_same_fit(tmp_path):
    log = pd.DataFrame(random_world(0, 10)[1])
    log.rename(columns={"state": "From"}).to_csv(tmp_path / "log.csv", index=False)
    log.to_parquet(tmp_path / "log.parquet")
    fits = [tp.fit(log), tp.fit(tmp_path / "log.parquet"), tp.fit(tmp_path / "log.csv", columns={"state": "from"})]
    assert len({fitted.estimate for fitted in fits}) == 1
    assert fits[0].policy == fits[1].policy == {int(state): int(action) for state, action in fits[2].policy.items()}
    assert tp.decide(fits[0], tp.HeuristicSearch(depth=300)).action == tp.solve(fits[0].mdp).policy[0]


@pytest.mark.parametrize("agent", ["auto", "dyna-q", "prioritized-sweeping"])
def test_a_log_warms_an_agent_up(agent):
    maze = tp.load("dyna-maze")
    log = episodes(maze, behaviour(maze, 0.8), 60, 0)
    log |= {name: [str(maze.states[state]) for state in log[name]] for name in ("state", "next_state")}
    log["action"] = maze.actions.take(log["action"])
    run = tp.learn(maze, agent, steps=5, warm_start=log)
    assert run.real_steps == 5 and run.policy_value == pytest.approx(0.95**13)


def test_bad_logs_are_named(cli, tmp_path):
    (tmp_path / "log.csv").write_text("state,move,reward,next_state\na,go,1,a\n\na,go,lots,a\n")
    assert "no column 'action'. Columns found: 'state', 'move'" in cli("fit", tmp_path / "log.csv", status=2)
    assert "log.csv, row 4: the reward 'lots' is not a number" in cli(
        "fit", tmp_path / "log.csv", "--column", "action=move", status=2
    )


def test_the_bus_engines(cli):
    path = outside_data("logs/bus-engines.csv")
    fitted, log = cli("fit", path, "--gamma", 0.9999, "--json"), pd.read_csv(path, dtype=str)
    seen = set(zip(log["state"], log["action"]))
    assert set(fitted["policy"].items()) <= seen and seen.isdisjoint(map(tuple, fitted["unseen"]))
    assert len(seen) + len(fitted["unseen"]) == 2 * len(fitted["policy"])
    assert fitted["interval"][0] < fitted["estimate"] < fitted["interval"][1]
    assert fitted["estimate"] > fitted["behaviour_estimate"]
    # To replace at 200,000 miles is to replace too early. The log can say so only once its states are in wider bins.
    rule = {"under 40": "keep", "40 and over": "replace"}
    assert tp.fit(path, 0.9999).evaluate(rule).unsupported > 0.9
    assert tp.fit(path, 0.9999, bins=range(10, 70, 10)).evaluate(rule).gain_interval[1] < 0
