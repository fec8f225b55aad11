"""`fit` on logs whose truth is known: its policy, its intervals, its verdict and its checks."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from log_families import FAMILIES, HELD_OUT, bandit, dominated, scores

import tabplan as tp

COLUMNS = "state", "action", "reward", "next_state", "terminated"


@functools.cache
def world(name):
    return (FAMILIES | HELD_OUT | {"dominated-4000": lambda: dominated(4000)})[name]()


def bandit_log(*tries):
    """From (state, action, successes, tries)."""
    rows = [
        (state, action, float(row < won), "end", True) for state, action, won, count in tries for row in range(count)
    ]
    return pd.DataFrame(rows, columns=COLUMNS).sample(frac=1, random_state=0)


def assert_honest(found):
    assert found["given"] >= 0.9 and found["covers"] >= 0.8 and found["too_high"] <= 0.1 and found["slack"] <= 2
    assert found["gain_covers"] >= 0.8 and found["alarms"] <= 0.05


@pytest.mark.parametrize(
    ("name", "least_gain"),
    [
        ("placebo", 0),
        ("lucky-few", 0.95),
        ("clicks", 0.45),
        ("overlooked", 0.95),
        ("garnet-50", 0.89),
        ("chicken-2000", 0.48),
        ("ward-2000", 0.1),
        ("noisy", 0.72),
        ("dominated", 0.9),
        ("tutor", 0.3),
    ],
)
def test_families(name, least_gain):
    assert_honest(found := scores(world(name), 100 if name == "overlooked" else 60))
    assert found["gain"] >= least_gain and found["worse"] <= 0.05
    assert name != "placebo" or found["supported"] <= 0.1


@pytest.mark.parametrize("name", ["dominated-4000", "noisy"])
@pytest.mark.parametrize("source", ["the truth", "chance", "the plain fit", "the fit, edited"])
def test_a_rule_is_scored_honestly_wherever_it_comes_from(name, source):
    states, actions = np.count_nonzero(world(name).is_open.any(1)), world(name).is_open.shape[1]

    def judged(fitted):
        if source == "the plain fit":
            rule = tp.solve(fitted.mdp).policy.to_dict()
        elif source == "the fit, edited":
            rule = fitted.policy.to_dict() | {0: 0}
        else:
            drawn = np.random.default_rng(1).integers(actions, size=states)
            rule = dict(enumerate((drawn if source == "chance" else world(name).optimal.argmax(1)[:states]).tolist()))
        return fitted.evaluate(rule), rule

    found = scores(world(name), 100, judged)
    assert (
        found["given"] >= 0.9 and found["covers"] >= 0.8 and found["too_high"] <= 0.15 and found["gain_covers"] >= 0.8
    )


def test_ten_lucky_tries_do_not_beat_a_thousand():
    fitted = tp.fit(bandit_log(("s", "usual", 950, 1000), ("s", "rare", 10, 10)), 1)
    assert fitted.policy["s"] == "usual" and fitted.interval[0] < 0.95 < fitted.interval[1]
    assert fitted.choice("s").stability < 0.9 and "does not support a change" in fitted.verdict


def test_the_interval_of_one_action_is_near_wilsons():
    low, high = tp.fit(bandit_log(("s", "a", 300, 1000)), 1).interval
    assert (low, high) == pytest.approx((0.2767, 0.3244), abs=0.003)
    low, high = tp.fit(bandit_log(("s", "a", 100, 100)), 1).interval
    assert low == pytest.approx(0.1**0.01, abs=0.002) and high == 1  # the exact bound for no failure in 100


def test_an_interval_stays_within_what_can_be_earned():
    rows = [("s", "go", float(row % 5 > 0), "end", True) for row in range(200)] + [("s", "go", 0.0, "odd", False)]
    log = pd.DataFrame(rows + [("odd", "wait", 0.0, "odd", False)] * 3, columns=COLUMNS)
    low, high = tp.fit(log, 1, start="s").interval
    assert 0.6 < low < 0.8 < high <= 1


@pytest.mark.parametrize("seed", range(40))
def test_any_small_log_gives_sound_figures_in_any_order_and_unit(seed):
    rng = np.random.default_rng(seed)
    rows, states, gamma = rng.choice([3, 20, 200]), rng.integers(1, 6), rng.choice([0, 0.5, 0.99, 1])
    state, after, action = rng.integers([[states], [states + 1], [3]], size=(3, rows))
    reward = rng.choice([0.0, 1.0, 3.0], rows)
    log = pd.DataFrame(dict(zip(COLUMNS, [state, action, reward, after, rng.random(rows) < rng.choice([0, 0.3, 1])])))
    fitted = tp.fit(log, gamma, start=state[0])
    other = tp.fit(log.sample(frac=1, random_state=1).assign(reward=1024 * log.reward), gamma, start=state[0])
    assert fitted.policy == other.policy and (fitted.estimate is None) == (other.estimate is None)
    if fitted.estimate is not None:
        assert (
            0
            <= fitted.interval[0]
            <= fitted.estimate
            <= fitted.interval[1]
            <= (3 / (1 - gamma) if gamma < 1 else np.inf)
        )
        assert other.interval == pytest.approx(1024 * np.array(fitted.interval), rel=1e-4)
    if fitted.gain is not None:
        assert fitted.gain_interval[0] <= fitted.gain <= fitted.gain_interval[1]
    assert fitted.evaluate(fitted.policy).interval == fitted.interval


def test_the_one_state_that_matters_is_found_and_named():
    successes = np.full((400, 2), 0.3)
    successes[7] = 0.02, 0.95
    fitted = tp.fit(bandit(successes, [0.85, 0.15], 80_000).log(0), 1)
    assert fitted.policy[7] == 1
    fitted = tp.fit(bandit(successes[:10], [0.85, 0.15], 8000).log(0), 1)
    assert fitted.changes[0][:3] == (7, 0, 1) and fitted.changes[0].gain == pytest.approx(0.079, abs=0.015)
    assert re.fullmatch(r"The log supports a change: .*, most of all by taking 1 in 7.*\.", fitted.verdict)


def test_an_action_that_is_a_little_better_everywhere_is_taken_everywhere():
    successes = np.random.default_rng(0).uniform(0.2, 0.5, (200, 1)) + [0, 0.1, 0]
    fitted = tp.fit(bandit(successes, [0.5, 0.25, 0.25], 8000).log(0), 1)
    assert np.mean(np.array(list(fitted.policy.values())) == 1) > 0.9


@pytest.mark.parametrize("gamma", [0.995, 1])
def test_a_policy_does_not_wait_for_ever(gamma):
    for seed in range(5):
        assert world("waiting").earns(tp.fit(world("waiting").log(seed), gamma).policy.to_dict()) > 0.6


def test_a_gain_in_costs_is_a_saving():
    log = bandit_log(("s", "old", 500, 1000), ("s", "new", 100, 1000)).rename(columns={"reward": "cost"})
    fitted = tp.fit(log)
    assert (
        fitted.policy["s"] == "new" and fitted.gain == pytest.approx(0.2, abs=0.005) and "should save" in fitted.verdict
    )
    worse = fitted.evaluate({"s": "old"})
    assert worse.estimate == pytest.approx(0.5) and worse.gain == pytest.approx(-0.2) and "against" in worse.verdict


def test_a_rule_in_each_of_its_forms(cli, tmp_path):
    log = bandit_log(*[(state, "a", 100, 500) for state in (1, 2)], (1, "b", 300, 500), (2, "b", 400, 500))
    fitted = tp.fit(log)
    for rule, earned in [
        ({1: "a", 2: "b"}, 0.5),
        ({"1": "a", "2": "b", 9: "a"}, 0.5),
        (lambda state: "ab"[state - 1], 0.5),
        ({"under 2": "a", ">= 2": "b"}, 0.5),
        ({1: {"a": 0.25, "b": 0.75}, 2: "a"}, 0.35),
        ({1: "a"}, 0.35),
        (pd.DataFrame({"state": [1, 2], "action": ["a", "b"]}), 0.5),
        ("random", 0.45),
    ]:
        assert fitted.evaluate(rule).estimate == pytest.approx(earned, abs=1e-3)
    assert fitted.evaluate({1: "a"}, otherwise={1: "b", 2: "a"}).estimate == pytest.approx(0.2, abs=1e-3)
    assert fitted.evaluate({}).gain_interval == (0, 0)

    log.rename(columns={"state": "size"}).to_csv(path := tmp_path / "log.csv", index=False)
    (tmp_path / "rule.csv").write_text("size,action\n1,a\nover 1,b\n")
    (tmp_path / "rule.py").write_text("def rule(size):\n    return 'ab'[int(size) - 1]\n")
    for rule in tmp_path / "rule.csv", f"{tmp_path / 'rule.py'}:rule":
        found = cli("evaluate", path, rule, "--column", "state=size", "--json", "--out", tmp_path / "out")
        assert found["estimate"] == pytest.approx(0.5, abs=1e-3) and found["unsupported"] == 0
    assert pd.read_csv(tmp_path / "out" / "estimates.csv").estimate.tolist() == pytest.approx(
        [0.5, 0.45, 0.05], abs=1e-3
    )
    assert "--horizon" in cli("evaluate", path, "random", "--column", "state=size", "--horizon", 3, status=2)


def test_a_table_whose_probabilities_have_another_header_is_not_taken_for_a_log(cli, tmp_path):
    (tmp_path / "table.csv").write_text("state,action,next_state,chance,reward\na,go,a,0.9,1\na,go,b,0.1,0\n")
    assert "no column 'probability'" in cli("evaluate", tmp_path / "table.csv", "random", status=2)


def test_bad_rules_are_named():
    fitted = tp.fit(bandit_log(("1", "a", 5, 10), ("2", "a", 5, 10)))
    for rule, message in [
        ({"x": "a"}, "names no state"),
        (lambda state: 1 / 0, "fails in state '.', with ZeroDivisionError"),
        ({"1": {"a": 0.5}}, "add up to 0.5"),
        ({"under 5": "a", "over 0": "b"}, "both hold"),
        ({"under 5": "a", "lots": "a"}, "neither a number nor a range"),
        ({"1": ["a"]}, "cannot be hashed"),
    ]:
        with pytest.raises(tp.InputError, match=message):
            fitted.evaluate(rule)


def test_what_the_log_cannot_speak_to():
    fitted = tp.fit(bandit_log(("big", "a", 450, 900), ("small", "b", 50, 100)))
    some = fitted.evaluate({"big": "a", "small": "a"})
    assert some.unsupported == pytest.approx(0.1, abs=0.002) and "10% of the rule's future" in some.notes[0]
    assert some.interval[0] < 0.45 and some.interval[1] > 0.55  # whether it always fails there, or never does
    most = fitted.evaluate(lambda state: "b")
    assert most.unsupported == pytest.approx(0.9, abs=0.002) and most.estimate is None and most.gain is None
    assert "('big', 'b')" in most.notes[0] and "cannot say" in most.verdict
    assert "Did you mean" not in most.notes[0] and "unknown action 'c'" in fitted.evaluate({"small": "c"}).notes[0]


def walk(seed, effect):
    """Five states and two actions. `effect` adds to a reward, given the step, the last state and the last action."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(100):
        states, actions = rng.integers(5, size=31), rng.integers(2, size=30)
        for step in range(30):
            extra = effect(30 * episode + step, states[step - 1], actions[step - 1]) if step else 0
            rows.append((episode, step, states[step], actions[step], rng.normal(extra), states[step + 1]))
    return pd.DataFrame(rows, columns=["episode", "step", *COLUMNS[:4]])


@pytest.mark.parametrize("seed", range(3))
def test_broken_assumptions_are_noted(seed):
    def notes(log):
        return " ".join(tp.fit(log, 0.9).notes[1:])

    assert notes(walk(seed, lambda *_: 0)) == ""
    assert re.match(
        "The previous state still predicts[^E]*Estimates may[^T]*$", notes(walk(seed, lambda _, state, __: 0.2 * state))
    )
    by_action = walk(seed, lambda _, __, action: 0.5 * action)
    assert notes(by_action).startswith("The previous action still predicts")
    assert notes(by_action.sample(frac=1, random_state=0)).startswith("The previous action still predicts")
    drifting = walk(seed, lambda step, *_: 0.5 * (step > 2000))
    assert notes(drifting).startswith("The early and late rows")
    dated = drifting.drop(columns="step").assign(date=pd.date_range("2024-01-01", periods=3000, freq="h"))
    assert notes(dated.sample(frac=1, random_state=0)).startswith("The early and late rows")
    assert "early and late" in tp.fit(drifting, 0.9)._repr_html_()


def test_momentum_that_the_state_hides_is_noted():
    turns = np.where(np.random.default_rng(0).random(2001) < 0.2, -1, 1)
    places = np.cumsum(np.cumprod(turns)) % 8
    log = {"state": places[:-1], "action": np.zeros(2000), "reward": np.zeros(2000), "next_state": places[1:]}
    assert "The previous state still predicts" in tp.fit(log, 0.9).notes[1]


@pytest.mark.parametrize(
    "rule",
    [
        lambda s: "ab"[s > 1],
        lambda s: "ab"[s != 1],
        lambda s: "ab"[s != "1"],
        {1: "a", 2: "b"}.get,
        {"1": "a", "2": "b"}.get,
    ],
)
def test_a_function_may_take_a_text_files_states_as_numbers_or_as_text(rule):
    fitted = tp.fit(bandit_log(("1", "a", 100, 500), ("2", "a", 100, 500), ("1", "b", 300, 500), ("2", "b", 400, 500)))
    assert fitted.evaluate(rule).estimate == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_one_lucky_try_of_a_loop_is_not_taken_for_ever(gamma):
    rng = np.random.default_rng(0)
    rows = [(state, "go", rng.normal(-1), state + 1, state == 9) for _ in range(50) for state in range(10)]
    fitted = tp.fit(pd.DataFrame([*rows, (3, "wait", 2, 3, False)], columns=COLUMNS), gamma, start=0)
    assert fitted.policy[3] == "go" and fitted.evaluate({3: "wait"}).estimate is None


def test_the_gain_over_a_good_logger_in_many_thin_states():
    covered = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        means, state = rng.normal(size=(2000, 3)), rng.integers(2000, size=20_000)
        logger = 0.9 * np.eye(3)[means.argmax(1)] + 0.1 / 3
        action = (rng.random((20_000, 1)) > logger[state].cumsum(1)[:, :2]).sum(1)
        log = {
            "state": state,
            "action": action,
            "reward": rng.normal(means[state, action]),
            "done": np.ones(20_000, bool),
        }
        fitted = tp.fit(log)
        truth = np.mean(
            [means[state, action] - logger[state] @ means[state] for state, action in fitted.policy.items()]
        )
        covered += fitted.gain_interval[0] <= truth <= fitted.gain_interval[1]
    assert covered >= 8


@pytest.mark.parametrize("gamma", [0.95, 1])
@pytest.mark.parametrize(("repeats", "noise"), [(1, 0), (3, 0.01)])
def test_a_world_with_next_to_no_chance_is_solved(gamma, repeats, noise):
    taxi = tp.load("gym:Taxi-v4", gamma=gamma)
    taxi = taxi.with_start(start := int(taxi.start.argmax()))
    rows = [(state, action, *taxi.outcomes(state, action)[0][1:]) for state in taxi.states for action in taxi.actions]
    log = pd.DataFrame(rows * repeats, columns=["state", "action", "next_state", "reward", "terminated"])
    fitted = tp.fit(log.assign(reward=np.random.default_rng(0).normal(log.reward, noise)), gamma, start=start)
    optimum = tp.solve(taxi).start_value
    assert tp.evaluate(taxi, dict(fitted.policy)).start_value == pytest.approx(optimum)
    assert fitted.estimate is None if repeats == 1 else fitted.estimate == pytest.approx(optimum, abs=0.1)


def test_a_loop_that_pays_for_ever_has_no_estimate():
    rows = [("a", "stay", 0.01 * (row % 2), "a", False) for row in range(100)] + [("a", "leave", 1, "end", True)] * 100
    fitted = tp.fit(pd.DataFrame(rows, columns=COLUMNS), 1)
    assert fitted.policy["a"] == "stay" and fitted.estimate is None and "episodes end" in fitted.verdict


def test_a_few_successes_beside_many_failures_do_not_prove_that_there_is_no_chance():
    assert tp.fit(bandit_log(("s", "usual", 0, 500), ("s", "rare", 1, 1))).estimate is None
    low = tp.fit(bandit_log(("s", "usual", 0, 500), ("s", "rare", 5, 5))).interval[0]
    assert 0.4 < low <= 0.1**0.2  # the exact bound for no failure in five
