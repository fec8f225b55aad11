"""Users' own parts, in every role, and the words for those that are wrong."""

import runpy
from typing import NamedTuple

import numpy as np
import pytest
from helpers import ROOT

import tabplan as tp


@tp.part
class LastOutcome(NamedTuple):
    successor: np.ndarray
    reward: np.ndarray

    def record(self, pair, successor, reward):
        self.successor[pair], self.reward[pair] = successor, reward

    def sample(self, pair, rng):
        return self.successor[pair], self.reward[pair]


def last_outcome(space):
    return LastOutcome(np.zeros(space.pairs, int), np.zeros(space.pairs))


def test_a_model_of_ones_own_equals_the_books():
    tp.check_part(last_outcome)
    ours, theirs = (
        tp.learn("gym:FrozenLake-v1", tp.DynaQ(model=model), steps=3000) for model in ("last", last_outcome)
    )
    assert np.array_equal(ours.q.by_pair, theirs.q.by_pair)
    with pytest.raises(tp.InputError, match="needs a model with expected and first_predecessor"):
        tp.learn("dyna-maze", tp.PrioritizedSweeping(model=last_outcome, update="sample"))


def test_a_class_that_is_defined_again_runs_its_new_code():
    for offset in 0, 1:

        @tp.part
        class Always(NamedTuple):
            def act(self, agent, state, rng):
                return agent.values.first_pair[state] + offset  # noqa: B023

        run = tp.learn("riverswim", tp.Dyna(acting=Always()), steps=50)
        assert set(np.flatnonzero(run.agent.parts.seen.visits) % 2) == {offset}


@tp.part
class Misspelt(NamedTuple):
    def choose(self, agent, rng):
        return agent.seen.recal(0)


@tp.part
class Short(NamedTuple):
    def choose(self, agent):
        return 0


@tp.part
class HoldsAList(NamedTuple):
    pairs: list

    def choose(self, agent, rng):
        return 0


@tp.part
class Wild(NamedTuple):
    def choose(self, agent, rng):
        return 10**9


@tp.part
class Overruns(NamedTuple):
    def backup(self, agent, pair, rng):
        return agent.model.expected(pair + 10**9, agent.gamma, agent.values.best)


@tp.part
class NotFinite(NamedTuple):
    def backup(self, agent, pair, rng):
        return np.nan


@tp.part
class Allocates(NamedTuple):
    def choose(self, agent, rng):
        return np.zeros(3, np.int64)[0]


class Undecorated(NamedTuple):
    def choose(self, agent, rng):
        return 0


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (Misspelt(), r"test_parts.py, line \d+: .*Experience has no field or method 'recal'"),
        (Short(), r"not choose\(self, agent, rng\)"),
        (HoldsAList([]), "HoldsAList.pairs is a list"),
        (Wild(), "chose a pair that does not exist"),
        (Overruns(), "used a bad index"),
        (NotFinite(), "not finite"),
        (Allocates(), "cannot make arrays"),
        (Undecorated(), "@tabplan.part"),
        (Short, "Pass an instance"),
        (object(), "none of the methods"),
    ],
)
def test_check_part_says_what_is_wrong(part, message):
    with pytest.raises(tp.InputError, match=message) as caught:
        tp.check_part(part)
    assert len(str(caught.value)) < 300


def test_a_value_of_nan_and_a_misspelt_method_are_named():
    @tp.part
    class Broken(NamedTuple):
        value: float

        def backup(self, agent, pair, rng):
            return self.value

        def directs(self, agent, pair, successor, reward):
            return reward

    with pytest.raises(tp.InputError, match="the update rule or the model gave action .* a value of NaN"):
        tp.learn("dyna-maze", tp.Dyna(update=Broken(np.nan)), steps=200)
    with pytest.warns(UserWarning, match="Broken.directs is never called by the loop. Did you mean direct"):
        tp.check_part(Broken(1.0))


@tp.part
class WritesItsPair(NamedTuple):
    def backup(self, agent, pair, rng):
        agent.values.q[pair] = agent.model.expected(pair, agent.gamma, agent.values.best)
        return agent.values.q[pair]


@tp.part
class WritesEveryPair(NamedTuple):
    def choose(self, agent, rng):
        for index in range(agent.seen.pair_count()):
            pair = agent.seen.recall(index)
            self.move(agent.values.q, pair, agent.model.expected(pair, agent.gamma, agent.values.best))
        return tp.NONE

    def move(self, q, pair, target):
        q[pair] += target - q[pair] + 0 * (q[:2].sum() + np.sum(q) + len(q))


@pytest.mark.parametrize("agent", [tp.Dyna(update=WritesItsPair()), tp.Dyna(search=WritesEveryPair())], ids=repr)
def test_writing_an_action_value_keeps_the_best_current(agent):
    run = tp.learn(tp.maze("S...G"), agent, steps=1000)
    assert np.array_equal(run.agent.parts.values.best[:-1], run.values) and run.values[0] == pytest.approx(0.95**3)


def test_writing_many_action_values_at_once_is_refused():
    @tp.part
    class Resets(NamedTuple):
        def choose(self, agent, rng):
            agent.values.q[:2] = 0.0
            return tp.NONE

    with pytest.raises(tp.InputError, match=r"line \d+.*written one at a time"):
        tp.learn("forest", tp.Dyna(search=Resets()), steps=1)


def test_a_setting_that_nothing_reads_cannot_be_varied():
    own, options = tp.Dyna(update=WritesItsPair()), {"runs": 1, "steps": 5, "workers": 1}
    for agent, setting in (own, "alpha"), ("dyna-q", "temperature"), ("dyna-q", "threshold"):
        with pytest.raises(tp.InputError, match=f"varying {setting} would change nothing"):
            tp.compare("forest", agent, vary={setting: [0.1, 0.5]}, **options)
    mixed = tp.compare("forest", {"own": own, "q": "dyna-q"}, vary={"alpha": [0.1, 0.5]}, **options)
    assert mixed.agents == ["own", "q alpha=0.1", "q alpha=0.5"]
    both = tp.compare("forest", vary={"acting": ["softmax"], "temperature": [0.1, 0.5]}, **options)
    assert len(both.agents) == 2
    with pytest.warns(UserWarning, match="alpha has no effect"):
        own.replace(alpha=0.5).start("forest")


@tp.part
class Hears(NamedTuple):
    counts: np.ndarray  # actions, endings, cuts, and successors that were the end

    def backup(self, agent, pair, rng):
        return 0.0

    def direct(self, agent, pair, successor, reward):
        self.counts[3] += successor == agent.end
        return 0.0

    def on_action(self, agent, pair):
        self.counts[0] += agent.seen.steps() == self.counts[0]  # it comes before the step is counted

    def on_episode_end(self, agent, terminated):
        self.counts[1 if terminated else 2] += 1


@pytest.mark.parametrize("stepped", [False, True])
def test_a_part_hears_of_actions_and_of_the_ends_of_episodes(stepped):
    lake = tp.load("gym:FrozenLake-v1", stepped=stepped, max_episode_steps=4)
    run = tp.learn(lake, tp.Dyna(update=Hears(np.zeros(4, int))), episodes=60)
    actions, endings, cuts, ends = run.agent.parts.update.counts
    assert (actions, endings + cuts, endings) == (run.real_steps, 60, ends)
    assert endings >= (run.episodes["steps"] < 4).sum() > 0 and cuts > 0
    assert run.agent.parts.end == 16


def test_a_part_hears_the_same_in_ones_own_loop():
    agent = tp.Dyna(update=Hears(np.zeros(4, int))).start(states=2, actions=1)
    for flags in (False, False), (False, True), (True, False), (True, True):
        agent.observe(0, 0, 0, 1, *flags)
    assert agent.parts.update.counts.tolist() == [4, 2, 1, 2]


def test_sarsa_can_be_written_with_the_events():
    agent = runpy.run_path(ROOT / "examples" / "sarsa.py")["agent"].start(states="abc", actions=2, gamma=0.9)
    agent.observe("b", 0, 8, "c", terminated=True)  # 4, with a step size of a half
    agent.observe("b", 1, 2, "c", terminated=True)  # 1
    agent.observe("a", 0, 1, "b")
    agent.observe("b", 1, 2, "c", terminated=True)
    assert agent.q["a", 0] == pytest.approx(0.5 * (1 + 0.9 * 1))  # by the action that was taken, and not the best


def test_a_part_may_call_our_methods_that_read_the_values():
    @tp.part
    class Echo(NamedTuple):
        def backup(self, agent, pair, rng):
            return agent.acting.mean_value(agent, agent.values.pair_state[pair]) + 1

    with tp.jit("always"):
        assert tp.learn("forest", tp.Dyna(update=Echo(), planning_steps=1), steps=1).q.by_pair.max() == 1
