"""The default planner: its regret, its values, its memory, its states and its deadlines."""

import collections
import dataclasses
import functools
import itertools
import time
import types

import numpy as np
import pandas as pd
import pytest
from decision_families import OTHERS, SEVEN
from helpers import ANSWERS, case, from_dict, random_outcomes
from hypothesis import given
from hypothesis import strategies as st

import tabplan as tp
from tabplan.runtime import chunks
from tabplan.runtime.interpreter import for_our_code
from tabplan.runtime.rng import as_uniform, even_point, open_generator, steer_generator
from tabplan.search import controller

PLANNERS = [tp.MCTS(), tp.MCTS(method="uct"), tp.Rollout(), tp.HeuristicSearch(samples=1)]
MOST_REGRET = {"gambler": 0.35, "tangle": 0.04, "rare gain": 0.25, "rare loss": 0.05}


@pytest.mark.parametrize("name", SEVEN)
def test_regret_through_a_plain_step(name):
    world = SEVEN[name]()
    step = world.python_step()
    regret = world.regret(lambda state, seed: tp.decide(step, state=state, simulations=1000, seed=seed).action, 30)
    assert regret <= MOST_REGRET.get(name, 0.03)


@pytest.mark.parametrize("name", ["inventory", "gambler", "queues", "selling"])
def test_values_tend_to_the_optimal_ones(name):
    world = (SEVEN | OTHERS)[name]()
    table, (state,) = world.table(), world.states(1)
    errors = [
        abs(max(tp.decide(table, state=state, simulations=count).values.values()) - world.values(state).max())
        for count in (100, 100_000)
    ]
    assert errors[1] < min(errors[0], 0.01 * np.ptp(world.q))


@given(st.integers(0, 1000), st.sampled_from([0.5, 0.9]), st.sampled_from([None, 1, 3]))
def test_values_are_the_solvers(seed, gamma, horizon):
    mdp = from_dict(random_outcomes(seed), gamma)
    exact = tp.solve(mdp, horizon=horizon).q[0] if horizon else tp.solve(mdp).q[0]
    found = tp.decide(mdp, tp.MCTS(horizon=horizon), state=0, simulations=20_000, seed=seed).values
    assert found == pytest.approx(exact, abs=0.05 * np.abs(mdp.outcome_reward).max() / (1 - gamma))


def test_uct_is_the_books_and_averages_over_its_exploring():
    """Two steps, of which the second pays 0 or 1. With no end to exploring, the mean stays below the optimum."""
    chain = tp.Simulator(lambda s, a, rng: (1, s * a, s == 1), lambda s: [0, 1] if s else [0], 1, start=0)
    assert tp.decide(chain, simulations=201).values == {0: 1}
    even = tp.MCTS(method="uct", exploration=1e9)
    assert tp.decide(chain, even, simulations=201).values[0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("name", ["stay-or-exit", "zero-cycle", "cash-out", "dead-end"])
def test_loops_that_cost_nothing_do_not_hold_it(name):
    assert {tp.decide(case(name), simulations=3000, seed=seed).action for seed in range(10)} == {
        ANSWERS[name]["best_action"]
    }


def test_with_no_discount_it_still_heads_for_the_goal():
    maze = tp.maze("S....\n.###.\n....G")
    assert all(len(list(tp.Controller(maze, gamma=1, simulations=2000, seed=seed).episode())) == 6 for seed in range(5))


def test_endless_rewards_count_for_a_thousand_steps():
    loop = tp.Simulator(lambda s, a, rng: (0, a, False), [1, 2], 1, start=0)
    assert tp.decide(loop, simulations=50).values == pytest.approx({1: 1 + 2 * 999, 2: 2 * 1000}, rel=0.01)


def test_a_steered_generator_is_fair_and_evenly_spread():
    (generator, words), draws = open_generator(), []
    for index in range(4000):
        steer_generator(for_our_code(words), uniform := as_uniform(even_point(123_456_789, index)))
        draws.append([generator.random(), generator.random(), generator.random(), generator.normal()])
        assert draws[-1][0] == uniform
    assert np.ptp(np.histogram(np.array(draws)[:, 0], 20, (0, 1))[0]) <= 4  # by chance, it would be about 50
    assert np.abs(np.corrcoef(np.transpose(draws)) - np.eye(4)).max() < 0.05
    assert np.mean(draws, 0) == pytest.approx([0.5, 0.5, 0.5, 0], abs=0.04)


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda rng: rng.integers(6), 2.5),
        (lambda rng: rng.normal() ** 2, 1),
        (lambda rng: rng.poisson(3), 3),
        (lambda rng: rng.exponential(2), 2),
        (lambda rng: rng.integers(2) * rng.integers(2) + rng.random() * rng.random(), 0.5),
        (lambda rng: rng.permutation(4)[0] == 2, 0.25),
    ],
)
def test_any_kind_of_draw_keeps_its_mean(draw, mean):
    once = tp.Simulator(lambda s, a, rng: (s, draw(rng), True), [0], start=0)
    assert tp.decide(once, simulations=20_000).values[0] == pytest.approx(mean, rel=0.04)


def test_a_controller_learns_from_step_to_step():
    world = SEVEN["lake"]()
    table = world.table()
    learner = tp.Controller(table, simulations=10)
    kept = world.regret(lambda state, seed: learner(state), 300)
    afresh = world.regret(lambda state, seed: tp.decide(table, state=state, simulations=10, seed=seed).action, 300)
    assert kept < 0.2 * afresh
    learner.forget()
    assert sum(learner.decide(0).visits.values()) < 500


@pytest.mark.parametrize("method", ["graph", "uct"])
@pytest.mark.parametrize("kind", ["python", "compiled", "game"])
def test_a_controllers_memory_is_bounded_and_stays_true(kind, method):
    def walk(place, push, rng):
        return place + push * (1 + (rng.random() < 0.5)), 1.0 * push, False

    planner = tp.MCTS(max_nodes=400, method=method, leaf=None if kind == "game" else lambda place: 2.0)
    if kind == "game":
        assert set(tp.Controller("tic-tac-toe", planner.replace(max_nodes=3000), simulations=3000).play(3)) == {0}
        return
    step = walk if kind == "python" else pytest.importorskip("numba").njit(walk)
    steering, place, visits = tp.Controller(tp.Simulator(step, [-1, 1], 0.5), planner, simulations=60), 0, []
    for place in range(0, 1500, 2):
        decision = steering.decide(place)
        visits.append(sum(decision.visits.values()))
        assert decision.action == 1 and decision.state == place
        assert {branch.label for branch in decision.tree.branches[1].branches} == {place + 1, place + 2}
    assert np.mean(visits) > 70
    binding = steering._binding
    assert (binding.kept if kind == "compiled" else len(binding._states)) <= 401


@dataclasses.dataclass
class Counter:
    counts: list


@dataclasses.dataclass(frozen=True)
class FrozenCounter:
    counts: np.ndarray


class Plain:
    def __init__(self, counts):
        self._counts, self.me = counts, self


class Slotted:
    __slots__ = ("counts",)

    def __init__(self, counts):
        self.counts = counts


FORMS = {
    "array": (np.array, list),
    "list": (list, list),
    "dict": (lambda c: {"a": c[0], "b": [c[1]]}, lambda s: [s["a"], s["b"][0]]),
    "dataclass": (Counter, lambda s: s.counts),
    "frozen": (lambda c: FrozenCounter(np.array(c)), lambda s: s.counts),
    "object": (Plain, lambda s: s._counts),
    "slots": (Slotted, lambda s: s.counts),
    "namespace": (lambda c: types.SimpleNamespace(c=c), lambda s: s.c),
    "object in a tuple": (lambda c: (0, Plain(c)), lambda s: s[1]._counts),
    "bytes": (bytearray, list),
    "series": (pd.Series, list),
}


def counting(wrap, unwrap, **options):
    def step(state, action, rng):
        counts = list(unwrap(state))
        counts[action] += rng.random() < 0.6
        return wrap(counts), float(counts == [3, 1]), sum(counts) == 4

    return tp.Simulator(step, [0, 1], 0.9, start=wrap([0, 0]), **options)


@pytest.mark.parametrize("form", FORMS)
def test_states_are_the_same_if_their_contents_are(form):
    for planner in tp.MCTS(), tp.HeuristicSearch(depth=5, samples=3):
        as_tuples = tp.decide(counting(tuple, list), planner, simulations=300)
        assert tp.decide(counting(*FORMS[form]), planner, simulations=300).values == as_tuples.values


@pytest.mark.parametrize(
    "pair",
    [
        [collections.namedtuple(name, "n")(1) for name in ("Lost", "Won")],
        [collections.OrderedDict.fromkeys(order) for order in ("ab", "ba")],
        [np.zeros((1, 2)), np.zeros((2, 1))],
    ],
)
def test_states_that_only_look_alike_stay_apart(pair):
    fork = tp.Simulator(lambda s, a, rng: (pair[a], s is pair[1], any(s is end for end in pair)), [0, 1], 1)
    assert tp.decide(fork, state="start", simulations=50).values == {0: 0, 1: 1}


def test_a_cache_in_a_state_is_no_change_but_a_private_field_may_be():
    @dataclasses.dataclass
    class Board:
        _place: int

        @functools.cached_property
        def score(self):
            return self._place

    def in_place(board, push, rng):
        board._place += push
        return board, 0, False

    walk = tp.Simulator(lambda s, a, rng: (Board(s._place + a), s.score, s._place >= 3), [0, 1], 0.5)
    assert tp.decide(walk, state=Board(0), simulations=200).action == 1
    with pytest.raises(tp.InputError, match="changed the _place of its state in place"):
        tp.decide(tp.Simulator(in_place, [1], 0.5), state=Board(0), simulations=5)


def test_a_key_says_what_makes_states_the_same():
    serial = itertools.count()
    tagged = counting(lambda counts: (*counts, next(serial)), lambda state: state[:2], key=lambda state: state[:2])
    assert tp.decide(tagged, simulations=300).values == tp.decide(counting(tuple, list), simulations=300).values
    with pytest.raises(tp.InputError, match="key failed.*ZeroDivisionError"):
        tp.decide(counting(tuple, list, key=lambda state: 1 / 0))


def test_an_agent_learns_by_the_key_too():
    tagged = counting(lambda counts: (*counts, object()), lambda state: state[:2], key=lambda state: state[:2])
    assert len(tp.learn(tagged, steps=2000).policy) == 10


def test_a_key_may_join_mirror_images():
    line = tp.Simulator(lambda s, a, rng: (s + a, -1, s + a == 0), [-1, 1], 0.9, key=abs)
    steering = tp.Controller(line, simulations=200)
    assert [steering(place) for place in (3, -3, 2, -2, -2)] == [-1, 1, -1, 1, 1]


def test_a_state_that_the_callers_loop_changes_in_place():
    line = tp.Simulator(lambda s, a, rng: ([s[0] + a], -1, s[0] + a == 0), [-1, 1], 0.9)
    steering, state = tp.Controller(line, simulations=200), [0]
    for state[0] in 3, -3, 2, 3:
        assert steering(state) == -np.sign(state[0])


@pytest.mark.parametrize("state", [[0], np.zeros(1), {0: 0}])
def test_a_step_that_changes_its_state_is_refused(state):
    def step(state, action, rng):
        state[0] += 1
        return state, 0, state[0] >= 3

    with pytest.raises(tp.InputError, match="changed its state in place"):
        tp.decide(tp.Simulator(step, [0, 1]), state=state, simulations=20)


@pytest.fixture
def clock(monkeypatch):
    """A clock that only the simulator moves on."""
    now = types.SimpleNamespace(seconds=time.perf_counter())
    for module in chunks, controller, tp.api.deciding:
        monkeypatch.setattr(module, "time", types.SimpleNamespace(perf_counter=lambda: now.seconds))
    with tp.jit("never"):
        yield now


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("quick_steps", [0, 100])
def test_a_deadline_is_overshot_by_one_step_at_most(clock, planner, quick_steps):
    steps = itertools.count()

    def step(state, action, rng):
        clock.seconds += 1e-6 if next(steps) < quick_steps else 0.03
        return state + rng.random(), 0, False

    assert 0.097 <= tp.decide(tp.Simulator(step, range(3), start=0), planner, seconds=0.1).seconds <= 0.13


def test_a_slow_leaf_or_prior_counts_as_a_step(clock):
    def slowly(answer):
        return lambda state: setattr(clock, "seconds", clock.seconds + 0.03) or answer

    for planner in tp.MCTS(leaf=slowly(0)), tp.MCTS(prior=slowly([1] * 4)), tp.Rollout(policy=slowly("up")):
        assert tp.decide("dyna-maze", planner, seconds=0.1).seconds <= 0.13


@pytest.mark.parametrize("planner", PLANNERS)
def test_actions_that_there_was_no_time_for(clock, planner):
    def step(state, action, rng):
        clock.seconds += 0.01
        return state, -1 - abs(action - 40), True

    decision = tp.decide(tp.Simulator(step, range(50), start=0), planner, seconds=0.05)
    tried = set(range(50)) - set(decision.untried)
    assert len(tried) == 5 and abs(decision.action - 40) == min(abs(action - 40) for action in tried)
    assert "45 of the 50 actions went untried" in str(decision)
    assert tp.decide("forest", planner, simulations=50).untried == []


@pytest.mark.parametrize("planner", PLANNERS[:3])
def test_slow_steps_shorten_the_horizon_so_that_each_action_is_tried(clock, planner):
    def step(state, action, rng):
        clock.seconds += 0.001
        return state + 1, action * (state == 0), False

    decision = tp.decide(tp.Simulator(step, range(5), start=0), planner, seconds=0.05)
    assert (decision.action, decision.untried, decision.depth) == (4, [], 4)
