"""The three planners, on every kind of simulator."""

import copy
import functools
import random
import threading
import types

import gymnasium as gym
import numba
import numpy as np
import pytest
from helpers import ANSWERS, case, from_dict, random_outcomes
from hypothesis import given
from hypothesis import strategies as st

import tabplan as tp

PLANNERS = [tp.MCTS, tp.Rollout, tp.HeuristicSearch]


def as_python(mdp):
    outcomes = functools.cache(mdp.outcomes)

    def step(state, action, rng):
        point = rng.random()
        for outcome in outcomes(state, action):
            if (point := point - outcome.probability) < 0:
                break
        return outcome[1:]

    actions = functools.cache(lambda state: mdp.space.actions_of(mdp.states.index(state)))
    return tp.Simulator(step, actions, mdp.gamma, start=mdp.states[0])


@pytest.mark.parametrize("scale", [1, 1000, 0.001])
@pytest.mark.parametrize("name", ["risky", "gamble", "name-the-coin", "patience", "two-rewards"])
def test_mcts_picks_the_best_action_at_any_scale(name, scale):
    for problem in [case(name, scale), as_python(case(name, scale))][: 2 if scale == 1 else 1]:
        picks = [tp.decide(problem, simulations=10_000, seed=seed).action for seed in range(100)]
        assert picks.count(ANSWERS[name]["best_action"]) >= 99


@given(st.integers(0, 1000), st.integers(1, 40), st.sampled_from([0.5, 1.0]))
def test_lookahead_equals_the_finite_horizon_solver(seed, horizon, gamma):
    mdp = from_dict(random_outcomes(seed), gamma)
    assert tp.decide(mdp, tp.HeuristicSearch(depth=horizon)).values == pytest.approx(
        tp.solve(mdp, horizon=horizon).q[0]
    )


@numba.njit
def drift(state, action, rng):
    position, steps = state
    return (position + action + rng.normal(0, 0.3), steps + 1), 1.0 - (steps >= 50) * abs(position), False


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("kind", ["table", "python", "compiled"])
def test_a_horizon_of_three_counts_three_rewards(planner, kind):
    problem = {
        "table": tp.load(case("twin-actions"), gamma=1),
        "python": tp.Simulator(drift.py_func, [-1, 1], 1, start=(0, 0)),
        "compiled": tp.Simulator(drift, [-1, 1], 1, start=(0, 0)),
    }[kind]
    settings = planner(horizon=3, **({"samples": 2} if planner is tp.HeuristicSearch else {}))
    assert list(tp.decide(problem, settings, simulations=500).values.values()) == pytest.approx([3, 3])


def test_compiled_and_plain_steps_give_the_same_search_and_widen():
    compiled, plain = (
        tp.decide(tp.Simulator(step, [-1, 0, 1], 0.9), tp.MCTS(horizon=6), state=(3.0, 50), simulations=5000)
        for step in (drift, drift.py_func)
    )
    assert compiled.action == -1 and compiled.visits == plain.visits
    assert compiled.values == pytest.approx(plain.values)
    assert max(outcome.visits for outcome in compiled.tree.branches[0].branches) > 5


def test_leaves_from_a_function_an_array_and_an_agent():
    maze, exact = tp.load("dyna-maze"), tp.solve("dyna-maze")
    run = tp.learn(maze, tp.DynaQ(initial_value=1.0), steps=20_000)
    for problem, leaf in (maze, exact), (maze, exact.values), (as_python(maze), exact.value), (run, run):
        decision = tp.decide(problem, tp.HeuristicSearch(depth=2, leaf=leaf, samples=1), state=(4, 0))
        assert max(decision.values.values()) == pytest.approx(exact.value((4, 0)), abs=1e-4)
        assert tp.decide(problem, tp.MCTS(leaf=leaf), state=(1, 8), simulations=300).action == "up"


def test_the_rollout_policy_is_no_worse_than_its_base():
    lake = tp.load("gym:FrozenLake-v1")
    for base in "random", dict.fromkeys(range(16), 1):
        improved = tp.Controller(lake, tp.Rollout(policy=base), simulations=100_000)
        assert (tp.evaluate(lake, improved).values >= tp.evaluate(lake, base).values - 1e-9).all()


def test_standard_errors_cover_the_base_policys_values():
    mdp = from_dict(random_outcomes(1), 0.8)
    base = dict.fromkeys(mdp.states, 0)
    truth, hits = tp.evaluate(mdp, base).q[0][0], 0
    for seed in range(400):
        decision = tp.decide(mdp, tp.Rollout(policy=base, horizon=80), simulations=900, seed=seed)
        hits += abs(decision.values[0] - truth) <= 1.96 * decision.standard_errors[0]
    assert 0.92 <= hits / 400 <= 0.98


def test_rollouts_share_their_random_numbers():
    noisy = tp.Simulator(lambda s, a, rng: (s + 1, 100 * rng.normal() + a * (s == 0), s == 5), [0, 0.01], 1, start=0)
    decision = tp.decide(noisy, tp.Rollout(policy=lambda state: 0), simulations=20)
    assert decision.values[0.01] - decision.values[0] == pytest.approx(0.01)
    assert decision.standard_errors[0] > 10


def winner(cells, columns, length):
    rows = len(cells) // columns
    for start, mark in enumerate(cells):
        for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
            line = [(start // columns + k * down, start % columns + k * right) for k in range(length)]
            if mark != "." and all(r < rows and 0 <= c < columns and cells[r * columns + c] == mark for r, c in line):
                return mark
    return None


@functools.cache
def perfect_value(cells, mover):
    if winner(cells, 3, 3) or "." not in cells:
        return -1 if winner(cells, 3, 3) else 0
    return max(move_values(cells, mover).values())


def move_values(cells, mover):
    other = "XO".replace(mover, "")
    return {k: -perfect_value(cells[:k] + mover + cells[k + 1 :], other) for k in range(9) if cells[k] == "."}


def test_mcts_never_loses_tic_tac_toe_to_any_perfect_play():
    game, seeds = tp.load("tic-tac-toe"), iter(range(10**6))

    @functools.cache
    def visit(cells, mover, ours):
        values = move_values(cells, mover) if not winner(cells, 3, 3) else {}
        moves = [move for move in values if values[move] == max(values.values())]
        if values and mover == ours:
            moves = {tp.decide(game, state=cells, simulations=10_000, seed=next(seeds)).action for _ in range(3)}
            assert all(values[move] >= 0 for move in moves), cells
        for move in moves:
            visit(cells[:move] + mover + cells[move + 1 :], "XO".replace(mover, ""), ours)

    for ours in "XO":
        visit("." * 9, "X", ours)
    assert tp.decide(game, tp.HeuristicSearch(depth=9), state="4").values == move_values("....X....", "O")


@pytest.mark.parametrize("seed", range(20))
def test_connect_four_follows_its_rules(seed):
    game, rng, cells, ended = tp.load("connect-four"), random.Random(seed), ["."] * 42, False
    state = game.start
    while not ended:
        assert game.actions(state) == [column for column in range(7) if cells[column] == "."]
        column = rng.choice(game.actions(state))
        cells[max(k for k in range(column, 42, 7) if cells[k] == ".")] = "XO"[cells.count(".") % 2]
        state, reward, ended = game.step(state, column, None)
        assert state.replace("/", "") == "".join(cells)
        assert (reward, ended) == (bool(winner(cells, 7, 4)), bool(winner(cells, 7, 4)) or "." not in cells)
    assert game.actions(state) == []


def test_a_game_of_ones_own():
    nim = tp.Simulator(
        lambda n, k, rng: (n - k, float(n == k), n == k), lambda n: range(1, min(n, 3) + 1), 1, players=2
    )
    assert [tp.decide(nim, state=n).action for n in (9, 10, 11)] == [1, 2, 3]


def test_the_tree_is_reused_and_memory_is_capped():
    controller = tp.Controller("connect-four", simulations=5000)
    first = controller.decide()
    assert sum(first.visits.values()) == 5000
    assert sum(controller.decide(f"{first.action}3").visits.values()) > 5050
    capped = tp.decide(as_python(case("name-the-coin")), tp.MCTS(max_nodes=2), simulations=3000)
    assert capped.simulations == 3000 and capped.values["exit"] == 0.6


def test_a_planner_plays_whole_episodes():
    assert set(tp.Controller(case("name-the-coin"), simulations=300).play(20)) == {1}
    assert set(tp.Controller("tic-tac-toe").play(3)) == {0}
    assert set(tp.Controller("gym:Blackjack-v1", "rollout", simulations=20).play(20)) <= {-1, 0, 1}


class Gamble(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, source, seed):
        self.source, self.steps = source, 0
        self.dice = {"numpy": np.random.default_rng(seed), "python": random.Random(seed)}
        super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        lucky = self.dice.get(self.source, self.np_random).random() < 0.3
        return 0, (2 if lucky else -10) if action else 1, True, False, {}


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("source", ["gym", "numpy", "python"])
def test_a_search_cannot_see_or_touch_the_real_future(source, planner):
    for seed in range(12):
        env = Gamble(source, seed)
        untouched = copy.deepcopy(env)
        assert tp.decide(env, planner(), state=0, simulations=100, seed=seed).action == 0
        assert env.steps == 0
        assert [env.step(1) for _ in range(20)] == [untouched.step(1) for _ in range(20)]


def test_a_live_environment_is_searched_from_where_it_stands():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    env.reset()
    for action in 1, 1, 2, 1, 2:
        observation = env.step(action)[0]
    assert tp.decide(env).state == 14
    assert tp.decide(tp.load(env, stepped=True), state=observation, simulations=200).action == 2


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_deadline_ends_endless_rollouts(planner):
    for problem in case("twin-actions"), tp.Simulator(lambda s, a, rng: (s + 1, 1, False), ["a", "b"], start=0):
        assert tp.decide(problem, planner(horizon=10**15), seconds=0.02, gamma=1).action in ("left", "right", "a", "b")


@numba.njit
def breaks_at_two(state, action, rng):
    if state == 2:
        raise ValueError("too far")
    return state + 1, 0.0, False


@pytest.mark.parametrize(
    ("step", "actions", "state", "message"),
    [
        (lambda s, a, rng: (s + 1, 1 / (2 - s), False), ["go"], 0, "state 2 with action 'go' failed with ZeroDivision"),
        (lambda s, a, rng: (s, 0), ["go"], 0, r"state 0 with action 'go'.*returned \(0, 0\)"),
        (lambda s, a, rng: (threading.Lock(), 0, False), ["go"], 0, "give the Simulator key="),
        (lambda s, a, rng: (s, np.nan, False), ["go"], 0, "not finite"),
        (lambda s, a, rng: (s + 1, 0, False), lambda s: ["go"] * (s < 1), 0, "state 1, which has no legal action"),
        (lambda s, a, rng: (s, 0, False), lambda s: [], 0, "state 0 has no legal action"),
        (breaks_at_two, [7], 0, "state 2 with action 7 failed with ValueError: too far"),
    ],
)
def test_a_bad_simulator_is_named(step, actions, state, message):
    with pytest.raises(tp.InputError, match=message):
        tp.decide(tp.Simulator(step, actions), state=state)


@pytest.mark.parametrize(
    ("problem", "state", "message"),
    [
        ("dyna-maze", (0, 8), "no legal action"),
        ("forest", 9, "unknown state 9"),
        ("tic-tac-toe", "XXXOO....", "no legal"),
    ],
)
def test_a_bad_state_is_named(problem, state, message):
    with pytest.raises(tp.InputError, match=message):
        tp.decide(problem, state=state)


@numba.njit
def climb(height, push, rng):
    return height + push, float(push), False


@pytest.mark.parametrize("compile", [numba.njit, lambda function: function])
def test_advice_for_a_compiled_step(compile):
    ladder = tp.Simulator(climb, [0, 1, 2], 0.5, start=0)
    by_parity = tp.Rollout(policy=compile(lambda height: 1 + height % 2), horizon=3)
    assert tp.decide(ladder, by_parity, simulations=30).values == {0: 0 + 0.5 + 0.5, 1: 1 + 1 + 0.5, 2: 2 + 0.5 + 0.5}
    by_height = tp.HeuristicSearch(leaf=compile(lambda height: -10 * height), depth=1, samples=1)
    assert tp.decide(ladder, by_height).values == {0: 0, 1: 1 - 5, 2: 2 - 10}
    with pytest.raises(tp.InputError, match="base policy chose 7 in state"):
        tp.decide(ladder, tp.Rollout(policy=compile(lambda height: 7)))
    with pytest.raises(tp.InputError, match="leaf value failed in state 1 with ZeroDivisionError"):
        tp.decide(ladder, by_height.replace(leaf=compile(lambda height: 1 / (height - 1))))


def test_a_kept_tree_does_not_shorten_the_horizon():
    def step(state, action, rng):
        return (9, 0, True) if (state, action) == (1, 0) else (state + 1, {1: 1, 3: -100}.get(state, 0), state == 3)

    cliff = tp.Simulator(step, lambda state: [0, 1] if state == 1 else [0], 1)
    controller = tp.Controller(cliff, tp.MCTS(horizon=3), simulations=1000)
    assert controller(0) == 0 and controller.decide(1).values == {0: 0, 1: -99}


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("kind", ["table", "python", "compiled", "environment"])
def test_a_mask_closes_actions_for_this_step_alone(planner, kind):
    problem = {
        "table": from_dict({0: {push: [(1, 0, push, False)] for push in (2, 1, 0)}}, 1),
        "python": tp.Simulator(climb.py_func, [2, 1, 0], 1),
        "compiled": tp.Simulator(climb, [2, 1, 0], 1),
        "environment": Ladder(),
    }[kind]
    best = 0 if kind == "environment" else 2
    own = {"samples": 1} if planner is tp.HeuristicSearch else {"policy": lambda state: best}
    decision = tp.decide(problem, planner(horizon=2, **own), state=0, gamma=1, action_mask=[0, 1, 1])
    assert decision.action == 1 and best not in decision.values
    assert decision.values[1] == pytest.approx(1 + 2, abs=0.05)


class Ladder(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

    def step(self, action):
        return 0, 2.0 - action, False, False, {}


def test_a_mask_may_cover_all_the_actions_and_is_checked():
    assert tp.decide("tic-tac-toe", state="XX./OO./...", action_mask=np.arange(9) != 2).action == 5
    for mask, message in ("junk", "needs a 0 or a 1"), ([1, 1], "needs a 0 or a 1"), ([0] * 4, "leaves none"):
        with pytest.raises(tp.InputError, match=message):
            tp.decide("dyna-maze", action_mask=mask)
    with pytest.raises(tp.InputError, match="needs a 0 or a 1"):
        tp.decide(tp.Simulator(climb.py_func, [0, 1]), state=0, action_mask=[])


def test_a_compiled_game_with_a_range_of_actions():
    step = numba.njit(lambda stones, taken, rng: (stones - taken, stones == taken, stones == taken))
    nim = tp.Simulator(step, lambda stones: range(1, min(stones, 3) + 1), 1, players=2)
    assert tp.decide(nim, tp.MCTS, state=10).action == 10 % 4


def test_slips_in_a_step_are_errors():
    class Car:
        def __init__(self):
            self.place = 3

    def drive(car, push, rng):
        car.place += push
        return car, -abs(car.place), False

    prizes = np.arange(5.0)
    for step, state, message in [
        (drive, Car(), "changed the place of its state in place"),
        (lambda s, a, rng: (s, False, -1.0), 0, "terminated must be true or false, not -1.0"),
        (numba.njit(lambda s, a, rng: (s + a, prizes[s + a], False)), 10**10, "IndexError"),
        (
            numba.njit(lambda s, a, rng: (s + a, prizes[s + a], False)),
            0,
            "state 4 with action 1 failed with IndexError",
        ),
        (numba.njit(lambda s, a, rng: (s.nothing, 0.0, False)), 0, r"line \d+: the step.* does not compile: Unknown"),
    ]:
        with pytest.raises(tp.InputError, match=message):
            tp.decide(tp.Simulator(step, [0, 1]), state=state, simulations=100)


def test_an_infinite_leaf_value_stays_infinite():
    planner = tp.HeuristicSearch(leaf=lambda height: -np.inf if height else 0, depth=1, samples=1)
    assert tp.decide(tp.Simulator(climb.py_func, [0, 1]), planner, state=0).values == {0: 0, 1: -np.inf}


def test_widening_redraws_old_outcomes_as_often_as_they_came():
    def step(state, action, rng):
        lucky = state == 0 and rng.random() < 0.3  # one outcome that repeats, among endless ones that do not
        return (-1 if lucky else 1 + rng.random()), float(lucky), state != 0

    values = [
        tp.decide(tp.Simulator(step, ["go"]), state=0, simulations=20_000, seed=s).values["go"] for s in range(20)
    ]
    assert np.mean(values) == pytest.approx(0.3, abs=0.02)


def test_compiling_advice_changes_no_result():
    simulator, worth = tp.Simulator(drift, [-1, 0, 1], 0.9, start=(3.0, 50)), np.ones(1)
    policy = numba.njit(lambda state: -1 if state[0] > 0 else 1)
    compiled, plain = (tp.decide(simulator, tp.Rollout(policy=p), simulations=30) for p in (policy, policy.py_func))
    assert compiled.values == pytest.approx(plain.values)

    leaf, ladder = numba.njit(lambda height: worth[0] if height < 9 else None), tp.Simulator(climb, [0], 1, start=0)
    for worth[0] in 1, 5:
        leaf.recompile()
        assert tp.decide(ladder, tp.HeuristicSearch(leaf=leaf, depth=1)).values == {0: worth[0]}


def test_a_step_that_was_compiled_already_checks_its_indices():
    prizes, helpers = np.arange(5.0), types.ModuleType("helpers")
    helpers.look_up = look_up = numba.njit(lambda place: prizes[place])
    helpers.inner, several = helpers, (look_up,)
    jitable = numba.extending.register_jitable(lambda place: prizes[place])
    steps = [
        numba.njit(lambda s, a, rng: (s + a, helpers.inner.look_up(s + a), False)),
        numba.njit(lambda s, a, rng: (s + a, several[0](s + a), False)),
        numba.njit(lambda s, a, rng: (s + a, jitable(s + a), False)),
        numba.njit(lambda s, a, rng: (s + a, prizes[s + a], False)),
        numba.njit(lambda s, a, rng: (s + a, look_up(s + a), False)),
        numba.njit(lambda s, a, rng: (s + a, helpers.look_up(s + a), False)),
        numba.njit((numba.int64, numba.int64, numba.typeof(np.random.default_rng())))(
            lambda s, a, rng: (s + a, prizes[s + a], False)
        ),
    ]
    for step in steps:
        assert step(0, 1, np.random.default_rng()) == (1, 1, False)
        with pytest.raises(tp.InputError, match="state 4 with action 1 failed with IndexError"):
            tp.decide(tp.Simulator(step, [0, 1]), state=0, simulations=100)
    with pytest.raises(tp.InputError, match="leaf value failed in state 7 with IndexError"):
        tp.decide(tp.Simulator(lambda s, a, rng: (7, 0, False), [0]), tp.MCTS(leaf=look_up), state=0)


@numba.njit("float64(int64)")
def factorial(n):
    return 1.0 if n < 1 else n * factorial(n - 1)


def test_a_step_may_call_recursive_and_parallel_functions():
    @numba.njit(parallel=True)
    def triangle(n):
        total = 0.0
        for k in numba.prange(n + 1):
            total += k
        return total

    step = numba.njit(lambda s, a, rng: (s, factorial(a) + triangle(a), True))
    assert step(0, 3, np.random.default_rng())[1] == 12
    assert tp.decide(tp.Simulator(step, [3, 4]), state=0, simulations=9).values == {3: 12, 4: 34}


def test_a_compiled_step_keeps_the_numbers_that_it_was_compiled_with():
    prize = 1.0
    step = numba.njit(lambda s, a, rng: (s, prize, True))
    step(0, 0, np.random.default_rng())
    prize = 2.0
    assert tp.decide(tp.Simulator(step, [0]), state=0, simulations=1).values == {0: 1}
    step.recompile()
    assert tp.decide(tp.Simulator(step, [0]), state=0, simulations=1).values == {0: 2}
