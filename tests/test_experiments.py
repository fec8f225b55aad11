"""A researcher's whole experiment: regret, plain Python agents, grids over problems and parts, tuning and records."""

import random
from collections import defaultdict
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, from_dict, random_outcomes
from hypothesis import given
from hypothesis import strategies as st

import tabplan as tp


def compare(*arguments, **options):
    return tp.compare(*arguments, **{"workers": 1, "runs": 3, "steps": 200} | options)


def finals(comparison, agent, measure="total_reward"):
    return comparison.samples(agent, measure)[:, -1].tolist()


def test_regret_in_closed_form():
    run = tp.learn("dyna-maze", "q-learning", steps=1400)
    assert run.regret == pytest.approx(100 - run.total_reward)
    run = tp.learn("cliff", "sarsa", episodes=20)
    assert run.regret == pytest.approx(-13 * 20 - run.total_reward)
    run = tp.learn("shortcut-maze", "q-learning", steps=4000)
    assert run.regret == pytest.approx(3000 / 16 + 1000 / 10 - run.total_reward)
    assert tp.learn("gym:Blackjack-v1", steps=10).regret is None
    assert tp.learn("cliff", steps=0).regret == 0


def test_regret_with_costs_and_a_cycle():
    mdp = tp.MDP.from_function(0, [1, 3], lambda state, cost: [(1, (state + 1) % 2, cost * (1 + state))], minimize=True)
    run = tp.learn(mdp, tp.QLearning(epsilon=1), steps=100_000)
    assert run.regret == pytest.approx(run.total_reward - 150_000) and run.regret > 100_000


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 7]))
def test_regret_against_a_dense_chain(seed, limit):
    outcomes = random_outcomes(seed)
    run = tp.learn(from_dict(outcomes, 0.9), "q-learning", steps=300, max_episode_steps=limit)
    P, rewards = np.zeros((6, 6)), np.zeros(6)
    for state, action in tp.solve(run.problem, tol=1e-10).policy.items():
        for chance, after, reward, ends in outcomes[state][action]:
            P[state, after] += chance * (not ends)
            rewards[state] += chance * reward
    visits = sum(np.linalg.matrix_power(P, step)[0] for step in range(limit or 300))
    assert run.regret == pytest.approx(300 * (visits @ rewards) / visits.sum() - run.total_reward, abs=1e-5)


@pytest.mark.parametrize("problem", ["riverswim", "blocking-maze", "gym:FrozenLake-v1"])
@pytest.mark.parametrize("budget", [{"steps": 1500}, {"steps": None, "episodes": 12, "max_episode_steps": 150}])
def test_regret_is_in_the_table_and_the_curve(problem, budget):
    comparison = compare(problem, "q-learning", **budget)
    alone = [tp.learn(problem, "q-learning", seed=seed, **budget).regret for seed in range(3)]
    assert finals(comparison, "q-learning", "regret") == pytest.approx(alone)
    assert comparison.curve("q-learning", "regret").value[-1] == pytest.approx(np.mean(alone))
    assert [row["mean"] for row in comparison.results if row["measure"] == "regret"] == [pytest.approx(np.mean(alone))]


def test_a_comparison_from_before_regret_has_none():
    stored = tp.load_comparison(ROOT / "tests" / "formats" / "comparison-1")
    assert np.isnan(stored.samples(stored.agents[0], "regret")).all()


class Textbook:
    def __init__(self, actions, gamma, alpha=0.5):
        self.actions, self.gamma, self.alpha, self.q, self.steps = actions, gamma, alpha, defaultdict(float), []

    def policy(self, state):
        return max(self.actions, key=lambda action: (self.q[state, action], random.random()))

    def act(self, state):
        return random.choice(self.actions) if np.random.rand() < 0.1 else self.policy(state)

    def observe(self, state, action, reward, after, terminated, truncated):
        later = 0 if terminated else max(self.q[after, other] for other in self.actions)
        self.q[state, action] += self.alpha * (reward + self.gamma * later - self.q[state, action])
        self.steps.append((reward, terminated, truncated))


@pytest.mark.parametrize("when", ["never", "always"])
def test_a_plain_agent_hears_each_step(when):
    outside = random.getstate()
    with tp.jit(when):
        run = tp.learn("cliff", Textbook, steps=6000, max_episode_steps=100, record=True)
    assert run.agent.inner.steps == run.record.transitions[["reward", "terminated", "truncated"]].tolist()
    assert run.policy_value == -13 and random.getstate() == outside


def test_a_plain_agent_takes_part_beside_ours(tmp_path):
    options = {"vary": {"alpha": [0.1, 0.9]}, "runs": 4, "steps": 2000}
    here = compare("cliff", [Textbook, "sarsa"], **options)
    assert here.agents == ["Textbook() alpha=0.1", "Textbook() alpha=0.9", "sarsa alpha=0.1", "sarsa alpha=0.9"]
    spread = compare("cliff", [Textbook, "sarsa"], **options, workers=2, points=3, out=tmp_path)
    assert all(finals(here, agent) == finals(spread, agent) for agent in here.agents)
    assert len(set(finals(here, here.agents[0]))) > 1 and finals(here, here.agents[0]) != finals(here, here.agents[1])
    spread.save(tmp_path)


class Dice:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, state, actions):
        return actions[self.rng.integers(len(actions))]

    def observe(self, state, action, reward, after):
        pass


def test_an_instance_with_no_policy(tmp_path):
    comparison = compare("gambler", {"dice": Dice()})
    assert np.isnan(finals(comparison, "dice", "policy_value")).all() and min(finals(comparison, "dice", "regret")) > 0
    masked = tp.learn(tp.load("gym:Taxi-v4", stepped=True), Dice(), steps=300, record=True)
    assert masked.record.transitions["reward"].min() == -1
    run = tp.learn("dyna-maze", Dice(), steps=100)
    assert run.policy_value is None and run.save(tmp_path)
    assert len({tuple(tp.learn("cliff", Dice(), seed=s, steps=50).agent.parts.seen.visits) for s in range(3)}) == 3


class Tabular:
    def __init__(self, n_states, n_actions, rng):
        self.q, self.rng = np.zeros((n_states, n_actions)), rng

    def policy(self, state):
        return self.rng.choice(np.flatnonzero(self.q[state] == self.q[state].max()))

    def act(self, state, action_mask=None):
        return self.rng.choice(np.flatnonzero(action_mask)) if self.rng.random() < 0.1 else self.policy(state)

    def observe(self, s, a, s2, r, done, learns=True, **more):
        self.q[s, a] += learns * (r + (not done) * self.q[s2].max() - self.q[s, a])


def test_a_numpy_table_gets_numbers_by_name_and_a_look_at_its_policy_changes_nothing():
    watched, unwatched = (compare("cliff", {"q": Tabular}, steps=5000, points=points) for points in (20, 0))
    assert finals(watched, "q", "policy_value") == [-13] * 3 and finals(watched, "q") == finals(unwatched, "q")
    assert np.isnan(tp.learn("cliff", Tabular, steps=5).values[0])


@pytest.mark.parametrize("is_seeded", [False, True])
def test_an_instances_inner_generators_follow_the_seed(is_seeded):
    class Sampler(Dice):
        numbered = True

        def act(self, state):
            return self.spaces["action"].sample()

    (agent := Sampler()).spaces = {"action": gymnasium.spaces.Discrete(4, seed=0 if is_seeded else None)}
    first, second = (finals(compare("cliff", {"a": agent}, steps=1000), "a") for _ in range(2))
    assert first == second and len(set(first)) > 1


def test_a_plain_agents_faults_are_named(tmp_path):
    class Mute:
        def act(self, state):
            return "fly"

    class Lost(Mute, Dice):
        pass

    class Needy(Dice):
        def __init__(self, size):
            pass

    for agent, words in (Mute, "needs a method observe"), (Lost, "Lost.act failed.*no action 'fly'"), (Needy, "'size'"):
        with pytest.raises(tp.InputError, match=words):
            tp.learn("cliff", agent)

    class OnPolicy(Dice):
        def observe(self, state, action, reward, next_state, next_action, done):
            pass

    with pytest.raises(tp.InputError, match="asks for 'next_action'"):
        tp.learn("cliff", OnPolicy)
    with pytest.raises(tp.InputError, match="cannot save"):
        tp.learn("cliff", Dice, steps=5).agent.save(tmp_path / "agent")


@tp.part
class Recent(NamedTuple):
    window: int

    def choose(self, agent, rng):
        count = agent.seen.pair_count()
        return agent.seen.recall(count - 1 - rng.below(min(count, self.window)))


@pytest.mark.parametrize("search", [Recent(1), lambda space, window=1: Recent(window)])
def test_vary_reaches_a_parts_field_and_a_problems_option(search):
    agents = {"mine": tp.Dyna(search=search), "q": tp.QLearning()}
    comparison = compare("windy-grid", agents, vary={"search.window": [2, 90], "king": [False, True]})
    assert len(comparison.agents) == 6
    world = tp.load("windy-grid", king=True)
    alone = [tp.learn(world, tp.Dyna(search=Recent(90)), steps=200, seed=seed) for seed in range(3)]
    assert finals(comparison, "mine search.window=90 king=True", "episodes") == [run.agent.episodes for run in alone]
    assert finals(comparison, "q king=True", "optimal_value") == [-7] * 3
    assert comparison.baselines["q king=True"] == "mine search.window=2 king=True"
    assert comparison.baselines["q king=False"] == "mine search.window=2 king=False"


def test_a_grid_leaves_a_method_as_it_is():
    comparison = compare("cliff", ["sarsa", "double-q", "dyna-q"], vary={"trace": [0, 0.5], "planning_steps": [3]})
    assert comparison.agents[:3] == ["sarsa trace=0", "sarsa trace=0.5", "double-q"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vary": {"slop": [0, 1]}}, "Did you mean 'slip'"),
        ({"vary": {"search.window": [1]}}, "unknown setting"),
        ({"vary": {"slip": [0, 2]}}, "slip must be"),
        ({"vary": {"minimize": [False, True]}}, "cannot be varied"),
        ({"tune": {"slip": [0, 1]}}, "unknown setting"),
        ({"tune": {"alpha": [1]}, "vary": {"alpha": [0.5]}}, "both varied and tuned"),
        ({"per_seed": True}, "option 'seed'"),
    ],
)
def test_a_bad_grid_is_refused(options, words):
    with pytest.raises(tp.InputError, match=words):
        compare("dyna-maze", **options)


def test_each_seed_has_its_own_task(tmp_path):
    def task(seed, states=9):
        return tp.load("random-task", states=states, seed=seed)

    optima = [tp.solve(task(seed, 5)).start_value for seed in range(4, 7)]
    made = compare(task, "dyna-q", vary={"states": [5]}, seed=4, workers=2, out=tmp_path)
    named = compare("random-task", "dyna-q", vary={"states": [5]}, seed=4, per_seed=True)
    assert finals(made, made.agents[0], "optimal_value") == pytest.approx(optima, abs=1e-5)
    assert finals(made, made.agents[0], "regret") == finals(named, named.agents[0], "regret")
    loose = compare(lambda seed, **more: task(seed, **more), "dyna-q", vary={"states": [5]}, seed=4)
    assert finals(loose, loose.agents[0]) == finals(made, made.agents[0])
    with pytest.raises(tp.InputError, match="Use another folder"):
        compare(lambda seed, states: task(seed + 1, states), "dyna-q", vary={"states": [5]}, seed=4, out=tmp_path)


def test_tuning_is_done_on_other_seeds(tmp_path):
    options = {"tune": {"epsilon": [1, 0.05, 0.5]}, "tuning_runs": 4, "steps": None, "episodes": 30, "out": tmp_path}
    comparison = compare("cliff", ["sarsa", "auto"], max_episode_steps=200, **options)
    assert comparison.agents == ["sarsa", "auto"] and comparison.tuned == {"sarsa": {"epsilon": 0.05}}
    plain = compare("cliff", {"sarsa": tp.Sarsa(epsilon=0.05)}, steps=None, episodes=30, max_episode_steps=200)
    assert finals(comparison, "sarsa") == finals(plain, "sarsa")
    tried = tp.load_comparison(tmp_path / "tuning").table()["seed"].to_pylist()
    assert len(set(tried)) == 4 and not set(tried) & set(comparison.table()["seed"].to_pylist())
    assert compare("cliff", ["sarsa", "auto"], max_episode_steps=200, **options).table() == comparison.table()


def test_tuning_takes_the_least_cost():
    mdp = tp.MDP.from_function(0, [1, 9], lambda state, cost: [(1, 0, cost)], minimize=True)
    assert compare(mdp, "q-learning", tune={"epsilon": [1, 0.01]}).tuned == {"q-learning": {"epsilon": 0.01}}


@pytest.mark.parametrize("agent", ["dyna-q", "dyna-q+", "prioritized-sweeping", "auto", "mbie"])
@pytest.mark.parametrize("minimize", [False, True])
def test_a_record_replays_to_the_values_and_changes_nothing(agent, minimize):
    mdp = tp.load(from_dict(random_outcomes(3), 0.9), minimize=minimize)
    run, plain = (tp.learn(mdp, agent, steps=2500, record=record) for record in (True, False))
    transitions, updates = run.record
    assert (len(transitions), len(updates)) == (2500, plain.planning_updates) and plain.record is None
    assert transitions["reward"].sum() == pytest.approx(plain.total_reward)
    names, sign = ["step", "pair", "old_value", "new_value", "table"], -1 if minimize else 1
    events = sorted(transitions[names].tolist() + updates[names].tolist(), key=lambda event: event[0])
    q = {}
    for _, pair, old, new, _ in (event for event in events if event[4] == 0):
        assert q.get(pair, old) == pytest.approx(old, abs=1e-9)
        q[pair] = new
    assert list(q.values()) == pytest.approx(sign * plain.agent.parts.values.q[list(q)])


def test_a_recorded_update_is_the_books():
    mdp = tp.MDP.from_function("a", ["go"], lambda state, action: [(1, "a", 1)], 0.9)
    (real,), (replay,) = tp.learn(mdp, tp.DynaQ(alpha=0.5, planning_steps=1), steps=1, record=True).record
    names = ["step", "reward", "next_state", "old_value", "target", "step_size", "new_value"]
    assert real[names].tolist() == (1, 1, 0, 0, 1, 0.5, 0.5)
    assert replay[names].tolist() == pytest.approx((1, 1, 0, 0.5, 1.45, 0.5, 0.975))


def test_records_of_a_comparison_and_of_the_command_line(cli, tmp_path):
    cli("compare", "cliff", "--agent", "dyna-q", "--runs", 2, "--steps", 50, "--record", "--out", tmp_path / "runs")
    stored, alone = tp.load_comparison(tmp_path / "runs"), tp.learn("cliff", "dyna-q", steps=50, seed=1, record=True)
    assert all(np.array_equal(*both) for both in zip(stored.record("dyna-q", 1), alone.record))
    cli("learn", "cliff", "--agent", "dyna-q", "--steps", 50, "--record", "--out", tmp_path / "run")
    assert len((tmp_path / "run" / "updates.csv").read_text().splitlines()) == 501


def test_a_whole_experiment_from_a_file(cli, tmp_path):
    lines = ['problem = "deep-sea"', "per-seed = true", "runs = 2", "steps = 99", "tuning-runs = 2", "[vary]"]
    lines += ["size = [3, 4]", "[tune]", "epsilon.end = [0, 1]", "[agents.sarsa]", 'epsilon = "Linear(1, 0, steps=9)"']
    (tmp_path / "study.toml").write_text("\n".join(lines))
    tuned = cli("compare", tmp_path / "study.toml", "--tune", "alpha=0.5,ByCount(1, 0.5)", "--json")["tuned"]
    assert list(tuned) == ["sarsa size=3", "sarsa size=4"] and set(tuned["sarsa size=3"]) == {"epsilon.end", "alpha"}
