"""Models as people write them: terminal rewards, costs, rounded rows, and worlds that change under a horizon."""

from fractions import Fraction

import gymnasium as gym
import numba
import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, from_dict, random_outcomes
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import tabplan as tp

TWO = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.0, 1.0]]])


def four_by_three(gamma=1.0, **options):
    """The grid of Russell and Norvig, with states (x, y) from 1."""
    cells = [(x, y) for y in (1, 2, 3) for x in (1, 2, 3, 4) if (x, y) != (2, 2)]
    moves = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
    P = np.zeros((11, 4, 11))
    for state, (x, y) in enumerate(cells):
        for action, (dx, dy) in enumerate(moves.values()):
            for chance, to in (0.8, (x + dx, y + dy)), (0.1, (x + dy, y + dx)), (0.1, (x - dy, y - dx)):
                P[state, action, cells.index(to) if to in cells else state] += chance
    R = [{(4, 3): 1, (4, 2): -1}.get(cell, -0.04) for cell in cells]
    return tp.MDP.from_arrays(P, R, gamma, states=cells, actions=list(moves), terminal=[(4, 3), (4, 2)], **options)


PUBLISHED = [0.705, 0.655, 0.611, 0.388, 0.762, 0.660, -1, 0.812, 0.868, 0.918, 1]


@pytest.mark.parametrize("method", METHODS)
def test_a_terminal_state_is_worth_its_own_reward(method):
    solution = tp.solve(four_by_three(), method)
    assert solution.values == pytest.approx(PUBLISHED, abs=5e-4)
    assert solution.policy[3, 1] == "left" and (4, 3) not in solution.policy and len(solution.policy) == 9


def test_a_terminal_reward_comes_a_step_later_in_every_job(tmp_path):
    P = np.zeros((3, 2, 3))
    P[0, 0, 1] = P[0, 1, 2] = 1  # the terminal states have no rows at all
    mdp = tp.MDP.from_arrays(P, [-1, -100, 100], 1, terminal=[1, 2])
    assert [tp.solve(mdp, horizon=steps).start_value for steps in (1, 2, 9)] == [-1, 99, 99]
    assert [tp.solve(mdp, method, gamma=0.5).start_value for method in ("auto", "rtdp", "lrtdp")] == [49] * 3
    tp.solve(mdp).save(tmp_path)
    for policy in {0: 1}, [1, -1, -1], {0: 1}.__getitem__, [[0, 1], [0, 0], [0, 0]], tmp_path / "policy.csv":
        assert list(tp.evaluate(mdp, policy).values) == [99, -100, 100]
    assert tp.decide(mdp, "heuristic-search").values == {0: -101, 1: 99}
    run = tp.learn(mdp, steps=100)
    run.agent.save(tmp_path / "agent")
    assert run.policy_value == 99 and run.policy == tp.load_agent(tmp_path / "agent").policy == {0: 1}
    assert tp.solve(mdp.with_start(2), "lrtdp").start_value == 100


def test_terminal_rewards_in_other_layouts():
    one_action = tp.MDP.from_arrays([[[0, 1]], [[0, 1]]], [1, 10], 0.5, terminal=[1])
    by_action = tp.MDP.from_arrays([sparse.csr_array([[0, 1], [0, 1]])] * 2, [1, 10], 0.5, terminal=[1], order="ASS")
    assert list(tp.solve(one_action).values) == list(tp.solve(by_action).values) == [6, 10]
    by_pair = tp.MDP.from_arrays([[[0, 1]], [[0, 1]]], [[1], [10]], 0.5, terminal=[1])
    assert list(tp.solve(by_pair).values) == [1, 0]
    with pytest.raises(tp.InputError, match="state 1 has a reward of -inf"):
        tp.MDP.from_arrays([[[0, 1]], [[0, 1]]], [1, -np.inf], terminal=[1])


def test_rtdp_from_a_start_that_has_ended():
    for gamma in 1, 0.9:
        mdp = tp.MDP.from_arrays(TWO, [[-1, -1], [2, 0]], gamma, start=1, terminal=[1])
        assert [tp.solve(mdp, method).start_value for method in ("rtdp", "lrtdp")] == [0, 0]
    half = tp.MDP.from_arrays(TWO, [[-1, -1], [2, 0]], 1, start=[0.5, 0.5], terminal=[1])
    assert tp.solve(half, "lrtdp").start_value == pytest.approx(-0.625, abs=1e-6)
    line = tp.ImplicitMDP({0: 0.5, 1: 0.5}, lambda s: [-1] * s, lambda s, a: [(1, s + a, -1)], 1, max_reward=0)
    assert tp.solve(line, "rtdp").start_value == -0.5


def test_matrices_in_object_arrays_and_dicts():
    R, (rest, push), held = np.array([[1, 0], [2, 0]]), TWO.swapaxes(0, 1), np.empty(2, object)
    held[:] = [rest, push]
    expected = tp.solve(tp.MDP.from_arrays(TWO, R, 0.9)).values
    for P in held, {"rest": rest, "push": push}, {"rest": sparse.csr_array(rest), "push": pd.DataFrame(push)}:
        assert tp.solve(tp.MDP.from_arrays(P, R, 0.9, order="ASS")).values == pytest.approx(expected)
    named = tp.MDP.from_arrays({"push": push, "rest": rest}, {"rest": R[:, 0], "push": R[:, 1]}, 0.9, order="ASS")
    assert tp.solve(named).values == pytest.approx(expected) and tp.solve(named).policy[1] == "rest"
    fractions = np.vectorize(lambda chance: Fraction(str(chance)))(TWO)
    assert tp.solve(tp.MDP.from_arrays(fractions, R.astype(object), 0.9)).values == pytest.approx(expected)
    with pytest.raises(tp.InputError, match='order="ASS"'):
        tp.MDP.from_arrays({"rest": rest, "push": push}, R)


def builders(row, **options):
    """A job on each kind of model, all with one state whose one action has these probabilities."""
    outcomes = [(chance, 0, 1.0) for chance in row]
    table = pd.DataFrame({"s": 0, "a": 0, "next_state": 0, "p": row, "r": 1})
    functions = tp.ImplicitMDP(0, [0], lambda s, a: outcomes, 0.5, max_reward=1, **options)
    square = np.tile(np.array(row, np.float32), (len(row), 1))
    return [
        lambda: tp.solve(tp.MDP.from_arrays(square, np.ones(len(row)), 0.5, **options)).start_value,
        lambda: tp.solve(tp.load(table, 0.5, **options)).start_value,
        lambda: tp.solve(functions).start_value,
        lambda: tp.solve(functions, "lrtdp").start_value,
        lambda: tp.decide(functions, tp.Rollout(horizon=30), simulations=1).values[0],
    ]


@pytest.mark.parametrize("row", [[0.33] * 3, [0.99995], [0.167] * 6, [0.13, 0.88], [0.333, 0.333, 0.333, 0]], ids=str)
def test_a_rounded_row_is_rescaled(row):
    assert [job() for job in builders(row)] == pytest.approx([2] * 5)


@pytest.mark.parametrize(
    "row", [[0.995], [0.99], [0.9, 0.09], [0.995, 0, 0], [0.5, 0.505], [1 / 3, 0.66], [3, 1]], ids=str
)
def test_any_other_row_is_refused_unless_that_is_asked_for(row):
    for job in builders(row):
        with pytest.raises(tp.InputError, match="rescale=True"):
            job()
    assert [job() for job in builders(row, rescale=True)] == pytest.approx([2] * 5)


@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(3, 6))
def test_what_rounding_makes_is_always_accepted(seed, count, places):
    P = np.random.default_rng(seed).dirichlet(np.ones(count), count).round(places)
    assert tp.solve(tp.MDP.from_arrays(P, np.ones(count), 0.5)).values == pytest.approx(2)


def test_rescale_on_the_command_line(cli, tmp_path):
    (tmp_path / "t.csv").write_text("s,a,next_state,p,r\nx,go,x,3,1\nx,go,end,1,1\n")
    assert "rows 2-3" in (error := cli("solve", tmp_path / "t.csv", status=2)) and "--rescale" in error
    assert cli("solve", tmp_path / "t.csv", "--rescale", "--gamma", 1, "--json")["start_value"] == pytest.approx(4)


@given(st.integers(0, 10**6), st.lists(st.integers(0, 150), max_size=3, unique=True), st.integers(1, 140))
def test_a_horizon_sees_each_world_in_its_time(seed, changes, horizon):
    rng, changes = np.random.default_rng(seed), sorted(changes)
    arrays = [(rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2))) for _ in range(len(changes) + 1)]
    world, *later = (tp.MDP.from_arrays(P, R, 0.4) for P, R in arrays)
    for step, next_world in zip(changes, later):
        world = world.then(step, next_world)
    solution, best, first = tp.solve(world, horizon=horizon), np.zeros(3), np.zeros(3)
    for step in reversed(range(horizon)):
        P, R = arrays[np.searchsorted(changes, step, "right")]
        q, first = R + 0.4 * P @ best, (R + 0.4 * P @ first)[:, 0]
        best = q.max(axis=1)
        assert list(solution.policy_at(step).action_indices) == list(q.argmax(axis=1))
    assert np.asarray(solution.q) == pytest.approx(q) and solution.values == pytest.approx(best)
    assert tp.evaluate(world, [0, 0, 0], horizon=horizon).values == pytest.approx(first)


def mirrored(seed, gamma=0.9):
    """One problem twice: with rewards, and with their negatives as costs."""
    outcomes = random_outcomes(seed)

    def costs(state, action):
        return [(chance, to, -reward, ends) for chance, to, reward, ends in outcomes[state][action]]

    return from_dict(outcomes, gamma), tp.ImplicitMDP(0, outcomes.get, costs, gamma, 9, -9, minimize=True)


@pytest.mark.parametrize("seed", range(4))
def test_costs_mirror_rewards_in_solving(seed):
    rewards, costs = mirrored(seed)
    listed = tp.MDP.from_function(0, costs.actions, costs.outcomes, 0.9, minimize=True)
    assert listed.outcomes(0, 0)[0].reward == -rewards.outcomes(0, 0)[0].reward
    for job in tp.solve, lambda p: tp.solve(p, horizon=3), lambda p: tp.evaluate(p, "random"):
        ours, theirs = job(costs), job(rewards)
        assert ours.values == pytest.approx(-theirs.values) and np.asarray(ours.q) == pytest.approx(
            -np.asarray(theirs.q)
        )
    best = tp.solve(listed)
    for problem, heuristic in (costs, None), (costs, -90), (listed, None), (listed, best), (listed, best.values - 1):
        assert tp.solve(problem, "lrtdp", heuristic=heuristic).start_value == pytest.approx(best.start_value, abs=1e-5)
    with pytest.raises(tp.InputError, match="too high"):
        tp.solve(listed, "rtdp", heuristic=best.values + 1)


@pytest.mark.parametrize("agent", [tp.Auto, tp.DynaQPlus, tp.PrioritizedSweeping])
def test_costs_mirror_rewards_in_learning(agent, tmp_path):
    rewards, costs = mirrored(1)
    agents = [agent() if agent is tp.Auto else agent(initial_value=value) for value in (-3, 3)]
    ours, theirs = tp.learn(costs, agents[0], steps=500), tp.learn(rewards, agents[1], steps=500)
    assert ours.policy == theirs.policy
    for name in "values", "policy_value", "optimal_value", "total_reward":
        assert getattr(ours, name) == pytest.approx(-getattr(theirs, name))
    assert ours.episodes["return"] == pytest.approx(-theirs.episodes["return"])
    assert tp.solve(ours.model).values == pytest.approx(-tp.solve(theirs.model).values)
    ours.agent.save(tmp_path / "agent")
    assert np.array_equal(tp.load_agent(tmp_path / "agent").values, ours.values)
    with pytest.raises(tp.InputError, match="minimize"):
        tp.learn(costs, theirs)


def test_costs_in_comparisons(tmp_path):
    options = {"agents": ["dyna-q", tp.Rollout(simulations=4)], "runs": 2, "steps": 50, "workers": 1}
    rewards, costs = mirrored(2)
    costs = tp.MDP.from_function(0, costs.actions, costs.outcomes, 0.9, minimize=True)
    ours, theirs = tp.compare(costs, out=tmp_path, **options), tp.compare(rewards, **options)
    for name in "total_reward", "episode_return", "policy_value", "optimal_value":
        assert ours.table()[name].to_numpy() == pytest.approx(-theirs.table()[name].to_numpy(), nan_ok=True)
    assert "true cost of the policy" in [axis.get_ylabel() for axis in tp.load_comparison(tmp_path).plot().axes]
    with pytest.raises(tp.InputError, match="minimize"):
        tp.compare(rewards, out=tmp_path, **options)


def price(state, action, rng):
    return state + 1, 1.0 + 8 * action, False


@pytest.mark.parametrize("compiled", [False, True])
def test_costs_in_a_simulator(compiled):
    step, leaf = (numba.njit(f) if compiled else f for f in (price, lambda state: 10.0))
    simulator = tp.Simulator(step, [1, 0], 1, start=0, minimize=True)
    decision = tp.decide(simulator, tp.HeuristicSearch(depth=1, leaf=leaf))
    assert (decision.action, decision.values) == (0, {0: 11, 1: 19})
    assert list(tp.Controller(simulator, tp.MCTS(horizon=1), simulations=20).play(max_steps=3)) == [3]


def test_costs_in_an_environment_a_maze_and_a_loop_of_ones_own():
    env = gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), lambda reward: -reward)
    assert tp.learn(env, minimize=True, gamma=1, steps=3000).values[36] == pytest.approx(13)
    assert tp.decide(env, tp.HeuristicSearch(depth=1), state=env.reset()[0], minimize=True).values[1] == 100
    assert tp.solve(tp.maze("S.G", step_reward=1, goal_reward=1, minimize=True), gamma=1).start_value == 2
    agent = tp.DynaQ().start(states=1, actions=2, minimize=True)
    for action in 0, 1:
        agent.observe(0, action, 9 - 8 * action, 0, True)
    assert agent.policy[0] == 1 and agent.q[0] == {0: 9, 1: 1}


def test_an_infinite_cost_marks_a_pair_as_unavailable():
    solution = tp.solve(tp.MDP.from_arrays(np.ones((1, 3, 1)), [[np.inf, 2, 1]], 0.5, minimize=True))
    assert np.asarray(solution.q)[0] == pytest.approx([np.inf, 3, 2])


def test_a_column_of_costs_is_minimised_by_every_command(cli, tmp_path):
    rows = "s,cheap,end,1,1,yes\ns,dear,end,1,9,yes\n"
    for column, flags in ("Cost", []), ("reward", ["--minimize"]), ("spend", ["--column", "cost=spend"]):
        (table := tmp_path / f"{column}.csv").write_text(f"state,action,next_state,probability,{column},done\n{rows}")
        assert cli("solve", table, *flags, "--json")["start_value"] == 1
        assert "Cost at the start: 5" in cli("evaluate", table, "random", *flags)
        assert "truly costs 1." in cli("learn", table, *flags, "--steps", 20)
        assert cli("decide", table, *flags, "--json")["values"] == {"cheap": 1, "dear": 9}
        assert cli("fit", table, *flags, "--json")["policy"] == {"s": "cheap"}
        assert (
            cli("compare", table, *flags, "--agent", "auto", "--runs", 1, "--steps", 20, "--json")["results"][0]["mean"]
            == 1
        )
    assert tp.solve(tp.load(tmp_path / "Cost.csv", columns={"reward": "cost"})).start_value == 1
    assert cli("solve", tmp_path / "Cost.csv", "--maximize", "--json")["start_value"] == 9
    cli("learn", tmp_path / "Cost.csv", "--steps", 9, "--save", tmp_path / "agent")
    assert "minimize" in cli("learn", tmp_path / "Cost.csv", "--resume", tmp_path / "agent", "--maximize", status=2)


def test_with_both_columns_the_reward_is_read_unless_minimize_is_given():
    table = pd.DataFrame({"s": 0, "a": ["x", "y"], "next_state": 1, "p": 1, "reward": [5, 4], "cost": [3, 2]})
    assert "'cost' is not read" in tp.load(table).notes[-1]
    assert (tp.solve(table).start_value, tp.solve(table, minimize=True).start_value) == (5, 2)


def test_costs_mirror_rewards_in_a_log():
    rng = np.random.default_rng(0)
    log = {name: rng.integers(3, size=300) for name in ("state", "action", "next_state")}
    spent = rng.normal(log["action"])
    ours, theirs = tp.fit(log | {"cost": spent}, 0.9), tp.fit(log | {"reward": -spent}, 0.9)
    assert ours.policy == theirs.policy == dict.fromkeys(range(3), 0)
    assert (ours.estimate, ours.plain_estimate) == (-theirs.estimate, -theirs.plain_estimate)
    assert ours.interval == (-theirs.interval[1], -theirs.interval[0])
    assert np.asarray(ours.q) == pytest.approx(-np.asarray(theirs.q))
    for source in ours, log | {"cost": spent}, log | {"reward": spent}:
        assert tp.learn(ours.mdp, warm_start=source, steps=0).policy == ours.policy
