"""Logs as people keep them. Each gives what the same steps give in a clean log."""

import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from log_families import admission, tutor

import tabplan as tp

COLUMNS = ["state", "action", "reward", "next_state", "terminated"]


def assert_same(fitted, expected):
    assert {str(state): str(action) for state, action in fitted.policy.items()} == {
        str(state): str(action) for state, action in expected.policy.items()
    }
    assert len(fitted.log.reward) == len(expected.log.reward)
    assert fitted.plain_estimate == pytest.approx(expected.plain_estimate)
    assert fitted.estimate == pytest.approx(expected.estimate, rel=0.03)


@pytest.fixture(scope="module")
def lessons():
    log = tutor().log(0).reset_index(drop=True)
    return log.assign(step=log.groupby("episode").cumcount())


def shuffled(log):
    return log.sample(frac=1, random_state=0)


def dated(log, form=None):
    times = pd.Series(pd.date_range("2023-12-25", periods=len(log), freq="7h"))
    return log.drop(columns="step").assign(Timestamp=times.dt.strftime(form) if form else times)


@pytest.mark.parametrize(
    "keep",
    [
        lambda log: log.drop(columns="step"),
        lambda log: log.drop(columns=["step", "episode"]),
        lambda log: log.drop(columns="episode"),
        lambda log: log.drop(columns="episode")[::-1],
        lambda log: log.drop(columns="step").iloc[np.argsort(log.step, kind="stable")],
        shuffled,
        lambda log: shuffled(dated(log)),
        lambda log: shuffled(dated(log, "%Y-%m-%dT%H:%M:%SZ")),
        lambda log: shuffled(dated(log, "%Y/%m/%d %H:%M").drop(columns="episode")),
        lambda log: shuffled(dated(log, "%d/%m/%Y %H:%M")),
        lambda log: shuffled(dated(log, "%m/%d/%Y %I:%M %p")),
        lambda log: shuffled(dated(log, "%d %b %Y %H:%M:%S")),
        lambda log: shuffled(log.assign(step=log.step + 1_700_000_000_000_000_000)),
        lambda log: log.assign(step=202001 + log.step // 12 * 100 + log.step % 12),
    ],
)
@pytest.mark.parametrize("suffix", [None, ".csv", ".parquet"])
def test_the_next_state_is_the_next_row(lessons, keep, suffix, tmp_path):
    log = keep(lessons.drop(columns="next_state"))
    if suffix:
        (log.to_csv if suffix == ".csv" else log.to_parquet)(log := tmp_path / f"log{suffix}", index=False)
    assert_same(tp.fit(log, 1), tp.fit(lessons, 1))


def test_other_ways_to_mark_an_ending(lessons):
    expected, bare = tp.fit(lessons, 1), lessons.drop(columns=["next_state", "terminated"])
    with pytest.raises(tp.InputError, match="complete=True"):
        tp.fit(bare, 1)
    assert_same(tp.fit(bare, 1, complete=True), expected)
    assert_same(tp.fit(lessons.drop(columns="terminated"), 1, complete=True), expected)
    ends = lessons[lessons.terminated]
    last = pd.DataFrame({"episode": ends.episode, "step": ends.step + 1, "state": ends.next_state})
    assert_same(tp.fit(pd.concat([bare, last]), 1, terminal=[63, 64]), expected)
    assert_same(tp.fit(pd.concat([bare.assign(done=False), last.assign(done=True)]), 1), expected)
    assert_same(tp.fit(pd.concat([bare, last]), 1, complete=True), expected)


def test_a_cut_and_a_missing_row_leave_a_row_with_no_next_state():
    log = admission().log(0).reset_index(drop=True).drop(columns="terminated")
    log["step"] = log.groupby("episode").cumcount()
    fitted = tp.fit(log[log.step != 100].drop(columns="next_state"), 0.98)
    assert_same(fitted, tp.fit(log[~log.step.isin([99, 100, 249])], 0.98))
    assert "Left out for want of one: 40 rows" in fitted.notes[1] and fitted.mdp.start[0] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.rename(columns={"next_state": "To State"}), "'To State' is not read"),
        (lambda log: log.drop(columns="next_state").rename(columns={"episode": "PupilId"}), "'PupilId' is not read"),
        (lambda log: shuffled(log.drop(columns=["next_state", "episode"])), "times repeat"),
        (lambda log: shuffled(log.drop(columns="next_state").assign(step=log.step // 2)), "have the same 'step'"),
        (lambda log: log.drop(columns="next_state").assign(step=log.step % 12), "starts again"),
        (
            lambda log: log.drop(columns="next_state").assign(step=np.resize(["01/02/2024", "02/01/2024"], len(log))),
            "row 0: the step .* told apart",
        ),
        (lambda log: log.drop(columns=["next_state", "step"])[::-1], "wrong order"),
        (lambda log: log.drop(columns=["next_state", "step"]).assign(time=np.sin(log.index)), "wrong order"),
        (
            lambda log: log.drop(columns="next_state").assign(action=log.action.mask(log.index == 1)),
            "row 1: the action is",
        ),
    ],
)
def test_where_the_next_row_is_in_doubt(lessons, change, message):
    with pytest.raises(tp.InputError, match=message):
        tp.fit(change(lessons), 1)


@pytest.mark.parametrize("time", ["soon", "31/12/2024", None, 3])
def test_beside_next_states_any_time_will_do(lessons, time):
    assert_same(tp.fit(lessons.drop(columns="step").assign(time=time), 1), tp.fit(lessons, 1))


def test_a_state_and_an_action_in_several_columns(cli, tmp_path):
    steps = [(1, "rain", "wait", 0, 0, 1, "sun", False), (1, "rain", "sell", 1, 1, 0, "sun", True)]
    names = ["stock", "sky", "verb", "amount", "reward", "next_stock", "next_sky", "terminated"]
    log = pd.DataFrame([*steps, (1, "sun", "sell", 1, 5, None, None, True)] * 20, columns=names)
    parts = {"state": ["stock", "sky"], "action": ("verb", "amount")}
    for columns in parts, parts | {"next_state": ["next_stock", "next_sky"]}:
        assert tp.fit(log, 0.9, columns=columns).policy == {(1, "rain"): ("wait", 0), (1, "sun"): ("sell", 1)}
    with pytest.raises(tp.InputError, match="the state has 2 columns, but the next state has 1"):
        tp.fit(log, columns=parts | {"next_state": "next_sky"})

    log.to_csv(path := tmp_path / "log.csv", index=False)  # pandas writes the next stock as 1.0
    flags = (
        "--column",
        "state=stock,sky",
        "--column",
        "action=verb,amount",
        "--gamma",
        0.9,
        "--start",
        "1,rain",
        "--json",
    )
    assert cli("fit", path, *flags, "--out", tmp_path / "out")["estimate"] == pytest.approx(4.5)
    assert cli("evaluate", path, tmp_path / "out" / "policy.csv", *flags)["estimate"] == pytest.approx(4.5)
    (tmp_path / "rule.csv").write_text("stock,sky,verb,amount\n1,rain,sell,1\n")
    assert cli("evaluate", path, tmp_path / "rule.csv", *flags)["estimate"] == pytest.approx(1)


def vector_log(name, count, mode="NextStep", steps=1500, **options):
    envs = gym.make_vec(name, count, "sync", {"autoreset_mode": mode}, **options)
    envs.action_space.seed(0)
    state, was_over, rows = envs.reset(seed=0)[0], np.zeros(count, bool), []
    for _ in range(steps):
        after, reward, terminated, truncated, _ = envs.step(action := envs.action_space.sample())
        labels = (list(zip(*each)) if isinstance(each, tuple) else each for each in (state, after))
        rows += zip(next(labels), action, reward, next(labels), terminated, truncated, was_over, range(count))
        state, was_over = after, terminated | truncated
    return pd.DataFrame(rows, columns=[*COLUMNS, "truncated", "was_over", "env"])


@pytest.mark.parametrize(
    ("name", "count", "options"),
    [
        ("FrozenLake-v1", 1, {"desc": ["SFFG"], "is_slippery": False}),
        ("FrozenLake-v1", 4, {"max_episode_steps": 6}),
        ("CliffWalking-v1", 3, {"max_episode_steps": 20}),
        ("Taxi-v4", 2, {"max_episode_steps": 30}),
        ("Blackjack-v1", 5, {}),
    ],
)
def test_reset_rows_are_not_steps(name, count, options):
    log = vector_log(name, count, **options)
    clean = log[~log.pop("was_over")].sort_values("env", kind="stable")
    with pytest.raises(tp.InputError, match=r"row \d+: .*autoreset=True"):
        tp.fit(log, 0.9)
    fitted = tp.fit(log, 0.9, autoreset=True)
    expected = tp.fit(clean, 0.9)
    assert len(fitted.log.reward) == len(clean) and fitted.plain_estimate == pytest.approx(
        expected.plain_estimate, rel=0.05
    )
    assert len(tp.fit(log, 0.9, autoreset=False).log.reward) == len(log)
    same_step = vector_log(name, count, "SameStep", **options).drop(columns="was_over")
    assert len(tp.fit(same_step, 0.9).log.reward) == len(same_step)


def test_reset_rows_with_no_next_states_or_in_any_order():
    log = vector_log("FrozenLake-v1", 1, desc=["SFFG"], is_slippery=False).drop(columns=["was_over", "env"])
    for kept in log.drop(columns="next_state"), pd.concat([log[:1], shuffled(log[1:])]):
        with pytest.raises(tp.InputError, match="autoreset"):
            tp.fit(kept, 0.9)
        fitted = tp.fit(kept, 0.9, autoreset=True)
        assert fitted.estimate == pytest.approx(0.81) and 3 not in fitted.policy


@pytest.fixture(scope="module")
def prices():
    """Selling earns the price, and holding earns 50."""
    rng = np.random.default_rng(0)
    price, sells = rng.uniform(0, 100, 4000), rng.random(4000) < 0.5
    columns = {"Price": price, "sky": rng.choice(["sun", "rain"], 4000), "action": np.where(sells, "sell", "hold")}
    return pd.DataFrame(columns | {"reward": np.where(sells, price, 50), "terminated": True})


@pytest.mark.parametrize("bins", [4, [25, 50, 75], tp.Bins(4), {"price": 4}, {"state": tp.Bins(edges=np.r_[25:99:25])}])
def test_bins(prices, bins):
    fitted = pickle.loads(pickle.dumps(tp.fit(prices, columns={"state": "price"}, bins=bins)))
    assert (
        fitted.bins == {"Price": pytest.approx([25, 50, 75], abs=0.1)}
        and fitted.interval[0] < 62.5 < fitted.interval[1]
    )
    assert [fitted.policy[price] for price in (-5, 49.0, np.float32(51), 1e9)] == ["hold", "hold", "sell", "sell"]
    assert (
        list(fitted.policy) == ["under 25", "25 to 50", "50 to 75", "75 and over"] and float("nan") not in fitted.policy
    )
    assert fitted.choice(80).action == "sell" and fitted.q[80]["sell"] == pytest.approx(87.5, abs=1)
    for rule in (lambda price: "sell" if price >= 75 else "hold"), {"< 75": "hold", "at least 75": "sell"}:
        assert fitted.evaluate(rule).estimate == pytest.approx(59.4, abs=0.7)
    assert "inside 1 bin" in fitted.evaluate(lambda price: "sell" if price > 60 else "hold").notes[0]


def test_bins_of_some_columns_and_of_actions(prices, cli, tmp_path):
    for bins in {"Price": [50]}, 2, tp.Bins([[50], None]):
        fitted = tp.fit(prices, columns={"state": ["price", "sky"]}, bins=bins, start=(70, "sun"))
        assert fitted.policy[12.5, "rain"] == "hold" and fitted.estimate == pytest.approx(75, abs=2)
    assert fitted.evaluate(lambda state: "sell" if state[1] == "sun" else "hold").estimate == pytest.approx(75, abs=2)
    bids = prices.rename(columns={"Price": "bid", "sky": "state"}).drop(columns="action").assign(reward=prices.Price)
    fitted = tp.fit(bids, columns={"action": "bid"}, bins={"bid": [50]})
    assert fitted.policy["sun"] == "50 and over" and fitted.evaluate(lambda _: 10).estimate == pytest.approx(25, abs=1)

    prices.to_csv(path := tmp_path / "log.csv", index=False, sep=";", decimal=",")
    assert "--bins Price=10" in cli("fit", path, "--column", "state=price", status=2)
    flags = "--column", "state=price", "--bins", "price=25,50", "--start", 70, "--json"
    assert cli("fit", path, *flags, "--out", tmp_path / "out")["policy"]["50 and over"] == "sell"
    assert cli("evaluate", path, tmp_path / "out" / "policy.csv", *flags)["estimate"] == pytest.approx(75, abs=2)


def test_next_states_share_the_bins_and_an_outlier_does_not_set_them():
    level = np.append(np.random.default_rng(0).uniform(0, 10, 999), 1e6)
    log = {"level": level, "level_next": level + 5, "action": [0] * 1000, "reward": level >= 5}
    fitted = tp.fit(log | {"reward": 1.0 * log["reward"]}, 0.5, columns={"state": "level"}, bins=2, start=1)
    assert fitted.bins["level"] == pytest.approx([5], abs=0.05) and fitted.estimate == pytest.approx(1, abs=0.02)


def test_a_continuous_column_is_refused_unless_it_holds_labels(prices):
    for column in prices.Price, (1000 * prices.Price).round():
        with pytest.raises(tp.InputError, match=r"'Price' looks continuous.* bins=\{\"Price\": 10\}"):
            tp.fit(prices.assign(Price=column), columns={"state": "price"})
    assert len(tp.fit(prices, columns={"state": "price"}, bins={"price": None}).policy) == 4000
    assert len(tp.fit(prices.assign(Price=range(4000)), columns={"state": "price"}).policy) == 4000


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (0, "from 1 to 100,000"),
        (2.5, "whole number"),
        ("many", "whole number"),
        ({"price": [2, 1]}, "must rise"),
        ({"price": []}, "list of 1 to"),
        ({"prize": 3}, "Did you mean 'Price'"),
        ({"price": 3, "sky": 3}, "row 0: the sky '.*' is not a number"),
        ([1, 2, 3], "3 entries, for 2"),
    ],
)
def test_bad_bins_are_named(prices, bins, message):
    with pytest.raises(tp.InputError, match=message):
        tp.fit(prices, columns={"state": ["price", "sky"]}, bins=bins)


def test_cuts_do_not_make_endings_look_likelier():
    leaves = np.random.default_rng(0).random((5000, 3)) < 0.1
    episode, month = np.nonzero(leaves.cumsum(1) - leaves == 0)
    log = pd.DataFrame({"episode": episode, "month": month, "terminated": leaves[episode, month]})
    fitted = tp.fit(log.assign(state="active", action="serve", reward=10), 0.99)
    assert fitted.interval[0] < 10 / (1 - 0.99 * 0.9) < fitted.interval[1] and len(fitted.notes) == 2
    by_month = tp.fit(log.assign(state=month, action="serve", reward=10), 0.99)
    assert by_month.unknown_states == ["(not recorded)"] and by_month.estimate is None


def test_the_reward_of_a_closing_row_counts():
    rows = [row for game in range(200) for row in [(game, "s", "ab"[game % 2], 0), (game, "over", None, game % 2)]]
    fitted = tp.fit(pd.DataFrame(rows, columns=["episode", *COLUMNS[:3]]), 1, complete=True)
    assert fitted.policy == {"s": "b"} and fitted.estimate == pytest.approx(1)


def test_first_steps_with_no_reward_are_not_resets():
    calls = [("lead", "call", 0, "quote", False), ("quote", "call", 5, "quote", True)] * 100
    assert len(tp.fit(pd.DataFrame(calls[1:], columns=COLUMNS)).log.reward) == 199
    trips = [
        (trip, *step)
        for trip in range(99)
        for step in [("home", "go", 0, "out", False), ("out", "go", 1, "home", True)]
    ]
    assert len(tp.fit(pd.DataFrame(trips[::-1], columns=["episode", *COLUMNS])).log.reward) == 198


@pytest.mark.parametrize("name", ["Taxi-v4", "Blackjack-v1"])
def test_reset_rows_of_several_environments_with_no_next_states(name):
    log = vector_log(name, 4, max_episode_steps=30).drop(columns="next_state")
    resets = log.pop("was_over")
    with pytest.raises(tp.InputError, match="autoreset"):
        tp.fit(log, columns={"episode": "env"})
    rewards = tp.fit(log, columns={"episode": "env"}, autoreset=True).log.reward
    assert rewards.mean() == pytest.approx(log.reward[~resets].mean(), rel=0.05)


def test_a_rule_for_part_of_a_bin_leaves_the_rest_to_others(prices):
    fitted = tp.fit(prices, columns={"state": "price"}, bins=[50])
    found = fitted.evaluate({"over 90": "sell"}, otherwise=lambda _: "hold")
    assert found.estimate == pytest.approx(52.5, abs=0.5) and "inside 1 bin" in found.notes[0]  # a fifth sells, for 75
    assert fitted.evaluate({"over 90": "sell"}).gain == pytest.approx(1.25, abs=0.3)
