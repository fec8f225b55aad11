"""The loop against sums done by hand, and against its slow twin."""

import signal
import threading

import numpy as np
import pytest
from dyna_twin import Twin
from helpers import from_dict, random_outcomes
from hypothesis import given
from hypothesis import strategies as st

import tabplan as tp
from tabplan.learning import runner
from tabplan.learning.values import Values
from tabplan.runtime import chunks
from tabplan.runtime.heap import Heap


def test_worked_example_of_dyna_q():
    agent = tp.DynaQ(alpha=0.5, search="sweeps").start(states=["a", "b"], actions=["go"], gamma=0.9)
    agent.observe("b", "go", 6, "b", terminated=True)
    agent.observe("a", "go", 1, "b")
    assert agent.q["a"]["go"] == pytest.approx(1.85)
    agent.parts.search.position[0] = 1
    assert agent.plan(1) == 1
    assert agent.q["a", "go"] == pytest.approx(2.775)
    assert (agent.real_steps, agent.planning_updates) == (2, 1)


def test_worked_example_of_a_priority():
    agent = tp.PrioritizedSweeping(model="last").start(states=["a", "b"], actions=["go"], gamma=0.9)
    for state, reward in ("a", 4), ("b", 10):
        agent.observe(state, "go", reward, state, terminated=True)
        agent.plan()
    agent.observe("a", "go", 0, "b")
    assert agent.parts.search.queue.priority(0) == pytest.approx(5)


TWINS = [
    tp.QLearning(),
    tp.DynaQ(planning_steps=3),
    tp.DynaQ(planning_steps=3, model="last", alpha=0.1),
    tp.DynaQ(planning_steps=3, search="states", initial_value=2.0),
    tp.DynaQ(planning_steps=3, update="expected", alpha=0.7),
    tp.DynaQPlus(planning_steps=3, kappa=0.05),
    tp.DynaQPlus(planning_steps=3, kappa=0.05, bonus="acting", alpha=0.5),
    tp.PrioritizedSweeping(planning_steps=3, threshold=1e-4),
    tp.PrioritizedSweeping(planning_steps=3, threshold=1e-4, update="sample", alpha=0.5),
    tp.PrioritizedSweeping(planning_steps=3, threshold=1e-4, model="last"),
]


@pytest.mark.parametrize("settings", TWINS, ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_the_loop_matches_its_twin_update_for_update(settings, seed):
    outcomes = random_outcomes(seed, states=7)
    mdp = from_dict(outcomes, 0.9)
    twin, by_hand, in_loop = (
        Twin(outcomes, 0.9, seed, settings),
        settings.start(mdp, seed=seed),
        settings.start(mdp, seed=seed),
    )
    pairs = [(mdp.states[s], a) for s in range(len(mdp.states)) for a in mdp.space.actions_of(s)]

    def check(agent):
        np.testing.assert_allclose(agent.parts.values.q, [twin.q[pair] for pair in pairs], atol=1e-10)

    for _ in range(120):
        state, action = twin.step()
        assert by_hand.act(state) == action
        next_state, reward = twin.latest
        by_hand.observe(state, action, reward, next_state, terminated=next_state is None)
        check(by_hand)
        for _ in range(settings.planning_steps):
            queue = getattr(by_hand.parts.search, "queue", None)
            made = twin.plan(among_ties=queue and pairs[queue.items[1]])
            assert by_hand.plan(1) == made
            check(by_hand)
        tp.learn(mdp, in_loop, steps=1, max_episode_steps=0)
        check(in_loop)
    if settings.kappa:
        np.testing.assert_allclose(in_loop.q.by_pair, [twin.plain[pair] for pair in pairs], atol=1e-10)


@pytest.mark.parametrize("agent", [tp.DynaQ(), tp.DynaQPlus(), tp.PrioritizedSweeping(), None], ids=repr)
def test_chunks_change_nothing(agent, monkeypatch):
    world = tp.load("blocking-maze", slip=0.1, change_at=500)
    whole = tp.learn(world, agent, steps=1500, seed=3)
    pieces = tp.learn(world, tp.learn(world, agent, steps=701, seed=3).agent, steps=799)
    monkeypatch.setattr(runner, "budgets", lambda **_: chunks.budgets(7, 7))
    crumbs = tp.learn(world, agent, steps=1500, seed=3)
    for other in pieces, crumbs:
        assert np.array_equal(whole.q.by_pair, other.q.by_pair)
        assert whole.planning_updates == other.planning_updates
    assert np.array_equal(whole.episodes, crumbs.episodes)
    assert not np.array_equal(whole.q.by_pair, tp.learn(world, agent, steps=1500, seed=4).q.by_pair)


@pytest.mark.parametrize("planning_steps", [50, 10**12])
def test_ctrl_c_keeps_what_was_learned(planning_steps):
    def interrupt_once(share):
        if timer.ident is None:
            timer.start()

    timer = threading.Timer(0.1, signal.raise_signal, (signal.SIGINT,))
    with pytest.warns(UserWarning, match="interrupted"):
        run = tp.learn("dyna-maze", tp.DynaQ(planning_steps=planning_steps), steps=10**12, progress=interrupt_once)
    assert run.interrupted
    assert run.real_steps > 0 and run.planning_updates > 0
    if planning_steps == 50:
        assert run.policy_value > 0.4
        assert tp.learn("dyna-maze", run.agent, steps=10).real_steps == run.real_steps + 10


def test_softmax_follows_the_boltzmann_distribution():
    agent = tp.DynaQ(acting="softmax", temperature=2.0).start(states=1, actions=3)
    for action, reward in enumerate([0, 1, 3]):
        agent.observe(0, action, reward, 0, terminated=True)
    weights = np.exp(np.array([0, 1, 3]) / 2)
    assert np.bincount([agent.act(0) for _ in range(20_000)]) / 20_000 == pytest.approx(
        weights / weights.sum(), abs=0.012
    )


def test_ties_are_broken_evenly_and_masks_are_kept():
    agent = tp.DynaQ(epsilon=0.2).start(states=1, actions=4)
    shares = np.bincount([agent.act(0, [1, 0, 1, 1]) for _ in range(9_000)]) / 9_000
    assert shares == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.02)


def test_an_optimistic_start_explores_without_chance():
    run = tp.learn("dyna-maze", tp.DynaQ(initial_value=1.0, epsilon=0), steps=3000)
    assert run.policy_value == pytest.approx(0.95**13)


@given(st.lists(st.none() | st.tuples(st.integers(0, 19), st.floats(0.1, 100))))
def test_the_heap_is_a_dict_of_highest_priorities(operations):
    heap, expected = Heap.empty(20), {}
    for operation in operations:
        if operation:
            heap.push(*operation)
            expected[operation[0]] = max(operation[1], expected.get(operation[0], 0))
        elif expected:
            assert max(expected.values()) == expected.pop(heap.pop())
        else:
            assert heap.pop() == tp.NONE


@pytest.mark.parametrize(
    "settings", [tp.DynaQ(), tp.DynaQPlus(), tp.PrioritizedSweeping(model="last"), tp.Auto()], ids=repr
)
def test_states_that_are_found_on_the_way_are_learned_as_listed_ones_are(settings):
    rng, states = np.random.default_rng(0), [0]
    growing, listed = settings.start(states=states, actions=2), settings.start(states=12, actions=2)
    state = 0
    for _ in range(300):
        action = listed.act(state)
        assert growing.act(state) == action
        after = min(state + action * int(rng.random() < 0.8), 11)
        if after not in states:
            states.append(after)
            growing.add_states([after])
        ends = after == 11 or rng.random() < 0.05
        for agent in growing, listed:
            agent.observe(state, action, float(after == 11) - 0.01, after, ends)
            agent.plan()
        state = 0 if ends else after
    assert len(states) > 3 and growing.parts.end == len(states)
    assert growing.q.to_dict() == {state: listed.q[state] for state in states}


def test_only_an_agent_with_no_world_takes_new_states():
    with pytest.raises(tp.InputError, match="lists its own states"):
        tp.DynaQ().start("forest").add_states([7])
    with pytest.raises(tp.InputError, match="'a' is given twice"):
        tp.DynaQ().start(states=["a"], actions=2).add_states("a")


@pytest.mark.parametrize("outcomes", [2, 3, 4, 40])
def test_replays_follow_the_frequencies_of_any_number_of_outcomes(outcomes):
    agent = tp.DynaQ(alpha=1.0).start(states=outcomes, actions=1, gamma=0)
    observed = np.random.default_rng(outcomes).permutation(np.repeat(np.arange(outcomes), np.arange(outcomes) % 5 + 1))
    for after in observed.tolist():
        agent.observe(0, 0, after, after)
    replayed = [(agent.plan(1), agent.q[0, 0])[1] for _ in range(6_000)]
    shares = np.bincount(observed) / len(observed)
    assert np.abs(np.bincount(np.array(replayed, int)) / 6_000 - shares).max() < 4 * np.sqrt(shares.max() / 6_000)


@given(st.sampled_from([1, 4, 7, 9, 30]), st.booleans(), st.lists(st.tuples(st.integers(0, 999), st.integers(-3, 3))))
def test_the_best_value_of_each_state_is_kept_current(width, uneven, writes):
    space = from_dict({s: {a: [(1, 1 - s, 0)] for a in range(width + s * uneven)} for s in (0, 1)}, 0.9).space
    values = Values.initial(space)
    for pair, value in writes:
        values.set(pair % space.pairs, float(value))
        assert values.best.tolist() == [values.q[:width].max(), values.q[width:].max(), 0]


def test_ties_among_many_actions_are_broken_evenly():
    agent = tp.DynaQ(epsilon=0).start(states=1, actions=300)
    for action in 3, 64, 200, 299:
        agent.observe(0, action, 1, 0, terminated=True)
    shares = np.bincount([agent.act(0) for _ in range(4_000)]) / 4_000
    assert shares[[3, 64, 200, 299]] == pytest.approx([0.25] * 4, abs=0.03)
