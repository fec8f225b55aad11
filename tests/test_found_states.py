"""Learning from a step function, whose states are found on the way."""

import copy
import dataclasses
import enum
import gc
import pickle
import tracemalloc
import weakref
from typing import NamedTuple

import cloudpickle
import gymnasium
import numba
import numpy as np
import pytest
from helpers import tabplan
from hypothesis import given, settings
from hypothesis import strategies as st
from step_functions import bet, grid, grid_table, stakes

import tabplan as tp
from tabplan.mdp import room

AGENTS = [
    tp.Auto(),
    tp.DynaQ(),
    tp.DynaQ(model="last", search="states", initial_value=2),
    tp.DynaQ(search="trajectories", update="expected"),
    tp.DynaQPlus(),
    tp.DynaQPlus(bonus="acting"),
    tp.PrioritizedSweeping(),
    tp.Sarsa(trace=0.5),
    tp.ExpectedSarsa(n_steps=3),
    tp.DoubleQ(),
    tp.MonteCarlo(),
    tp.RMax(max_reward=1, known_after=2, planning_steps=30),
    tp.MBIE(max_reward=1, planning_steps=30),
    tp.PosteriorSampling(reward_scale=1, planning_steps=30),
]
GAMBLER = tp.Simulator(bet, stakes, gamma=1, start=8)


def walk(cell, move, rng):
    cell = min(max(cell + (move if rng.random() < 0.9 else -move), 0), 5)
    return cell, float(cell == 5), cell == 5


def uneven_grid():
    return dataclasses.replace(grid(7, max_episode_steps=60), actions=lambda cell: range(cell[0] % 2, 4))


@pytest.fixture
def cramped(monkeypatch):
    """Room for only a few states at first, so that small problems make agents grow."""
    monkeypatch.setattr(room, "_FIRST_PAIRS", 1)
    monkeypatch.setattr(room, "MAX_ACTIONS", 4)


@pytest.mark.parametrize("agent", [None, "dyna-q", "dyna-q+", "prioritized-sweeping", tp.RMax(max_reward=1)], ids=repr)
def test_a_step_function_is_learned(agent):
    run = tp.learn(tp.Simulator(walk, [-1, 1], gamma=0.9, start=0), agent, steps=3000)
    assert dict(run.policy) == dict.fromkeys(range(5), 1)
    assert run.policy_value is None and run.optimal_value is None


def test_values_are_those_of_the_table():
    run, exact = tp.learn(grid(5), tp.Auto(curiosity=1), steps=60_000), tp.solve(grid_table(5))
    assert len(run.policy) == 24
    assert [max(run.q[cell].values()) for cell in run.policy] == pytest.approx(
        list(map(exact.value, run.policy)), rel=0.02
    )
    assert tp.solve(run.model).start_value == pytest.approx(exact.start_value, rel=0.02)


def test_it_learns_as_it_does_from_the_table():
    table, problems = grid_table(12, 10**5), (grid(12, 10**5), grid_table(12, 10**5))
    runs = [[tp.learn(problem, "dyna-q", steps=8000, seed=seed) for seed in range(12)] for problem in problems]
    for measure in (lambda run: len(run.episodes)), lambda run: tp.evaluate(table, run).start_value:
        found, listed = (np.array(list(map(measure, each))) for each in runs)
        assert abs(found.mean() - listed.mean()) < 3 * np.sqrt((found.var() + listed.var()) / 12)


def test_memory_follows_the_states_seen():
    def peak(side):
        tracemalloc.start()
        run = tp.learn(grid(side, 10**4), "dyna-q", steps=3000)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, len(run.agent.room.states)

    peak(30)
    size, room_for = peak(10**6)
    assert size < 2e7 and room_for <= 4100


@pytest.mark.parametrize("agent", AGENTS, ids=repr)
@pytest.mark.parametrize("problem", [grid(7, max_episode_steps=60), uneven_grid()], ids=["even", "uneven"])
def test_growing_and_saving_change_no_result(agent, problem, request, tmp_path):
    roomy = tp.learn(problem, agent, steps=500, track_updates=True, record=True)
    request.getfixturevalue("cramped")
    grown = tp.learn(problem, agent, steps=500, track_updates=True, record=True)
    assert len(grown.agent.room.states) > 8 < len(grown.problem.states)
    tp.learn(problem, agent, steps=77).agent.save(tmp_path / "a.agent")
    resumed = tp.learn(problem, tp.load_agent(tmp_path / "a.agent"), steps=423)
    for run in grown, resumed:
        assert run.q.to_dict() == roomy.q.to_dict() and run.total_reward == roomy.total_reward
    assert np.array_equal(grown.agent.updates_by_state, roomy.agent.updates_by_state)
    for ours, theirs in zip(grown.record, roomy.record):
        assert ours.tobytes() == theirs.tobytes()
    assert np.array_equal(grown.record.transitions["terminated"], grown.record.transitions["next_state"] == -1)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 150), min_size=1, max_size=4), st.integers(0, 99))
def test_a_run_in_pieces_is_the_whole_run(pieces, seed):
    problem = grid(6, start=lambda rng: (int(rng.integers(5)), 0))
    learner = tp.DynaQ().start(problem, seed=seed)
    for number, steps in enumerate(pieces):
        learner = tp.learn(problem, learner if number % 2 else copy.deepcopy(learner), steps=steps).agent
    assert learner.q.to_dict() == tp.learn(problem, "dyna-q", steps=sum(pieces), seed=seed).q.to_dict()


def draw_capital(rng):
    return 1 + int(rng.random() * 15)


@pytest.mark.parametrize(
    ("plain", "changes"),
    [
        (grid(40), {}),
        (dataclasses.replace(GAMBLER, start=draw_capital, minimize=True), {}),
        (dataclasses.replace(GAMBLER, start=draw_capital), {"start": numba.njit(draw_capital)}),
    ],
)
def test_compiling_a_step_changes_no_result(plain, changes, tmp_path):
    compiled = dataclasses.replace(plain, step=numba.njit(plain.step), **changes)
    agent = tp.DynaQ(planning_steps=2)
    expected = tp.learn(plain, agent, steps=20_000)
    first = tp.learn(compiled, agent, steps=5001)
    assert type(first.agent._bridge).__name__ == "CompiledBridge"
    first.agent.save(tmp_path / "a.agent")
    for learner in first.agent, tp.load_agent(tmp_path / "a.agent"):
        assert tp.learn(compiled, learner, steps=14_999).q.to_dict() == expected.q.to_dict()


def test_a_compiled_step_that_fails_says_where():
    costs = np.arange(3.0)
    problem = tp.Simulator(numba.njit(lambda state, action, rng: (state + 1, costs[state], False)), [7], start=0)
    with pytest.raises(tp.InputError, match="from state 3 with action 7 failed with IndexError"):
        tp.learn(problem, "q-learning")


def test_actions_that_depend_on_the_state():
    run = tp.learn(GAMBLER, tp.Auto(curiosity=1), steps=60_000)
    assert run.policy[8] == 8 and run.q[8, 8] == pytest.approx(0.4, abs=0.03)
    assert all(list(run.q[capital]) == list(stakes(capital)) for capital in run.policy)


def test_a_state_that_was_never_seen_has_an_answer():
    run = tp.learn(tp.Simulator(walk, lambda cell: [1, -1] if cell < 50 else [-1, -2], start=0), steps=200)
    assert (run.policy[60], run.q[60], run.q[60, -2]) == (-1, {-1: 0, -2: 0}, 0)
    assert 60 not in run.policy and 2 in run.policy and run.policy.get(60) is None
    assert tp.learn(grid(3), steps=0).policy[0, 0] == 0


def test_a_result_stays_as_it_was_while_its_agent_goes_on():
    first = tp.learn(grid(30), "dyna-q", steps=50)
    before = first.q.to_dict()
    later = tp.learn(grid(30), first, steps=5000)
    assert first.q.to_dict() == before and len(first.values) == len(first.visited) < len(later.values)


def test_an_own_loop_needs_no_list_of_states(cramped, tmp_path):
    problem, rng = grid(6), np.random.default_rng(0)
    found = tp.DynaQ().start(actions=range(4))
    listed = tp.DynaQ().start(states=grid_table(6).states, actions=4)
    cell = 0, 0
    for step in range(600):
        if step == 300:
            found.save(tmp_path / "a.agent")
            found = tp.load_agent(tmp_path / "a.agent")
        action = found.act(np.array(cell))
        assert action == listed.act(cell)
        after, reward, ended = problem.step(cell, action, rng)
        for agent in found, listed:
            agent.observe(cell, action, reward, after, ended)
            agent.plan()
        cell = (0, 0) if ended else after
    assert all(found.q[cell] == listed.q[cell] for cell in found.q) and len(found.q) > 20


class Move(enum.Enum):
    LEFT, RIGHT = -1, 1


class Place(NamedTuple):
    cell: int


@dataclasses.dataclass(frozen=True)
class Bag:
    cell: int
    things: frozenset = frozenset("abcd")


FORMS = {
    "named tuple": (Place, lambda state: state.cell),
    "dataclass": (Bag, lambda state: state.cell),
    "array": (lambda cell: np.array([[cell], [0]]), lambda state: int(state[0, 0])),
    "picture": (lambda cell: np.full((20, 20), cell, np.uint8), lambda state: int(state[0, 0])),
    "dict": (lambda cell: {"at": [cell], "name": "x"}, lambda state: state["at"][0]),
    "text": (str, int),
    "float": (lambda cell: cell / 2, lambda state: round(2 * state)),
    "number": (int, int),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("actions", [list(Move), lambda state: list(Move)], ids=["listed", "function"])
def test_states_of_any_form_are_learned_and_saved(form, actions, tmp_path):
    state_of, cell_of = FORMS[form]

    def step(state, move, rng):
        cell, reward, ended = walk(cell_of(state), move.value, rng)
        return state_of(cell), reward, ended

    problem = tp.Simulator(step, actions, 0.9, start=state_of(0))
    tp.learn(problem, "dyna-q", steps=1001).agent.save(tmp_path / "a.agent")
    run = tp.learn(problem, tp.load_agent(tmp_path / "a.agent"), steps=200)
    assert len(run.problem.states) == 5
    assert [run.policy[state_of(cell)] for cell in range(5)] == [Move.RIGHT] * 5
    assert run.q[state_of(4), Move.RIGHT] == run.q[state_of(4)][Move.RIGHT] > 0.8
    run.save(tmp_path / "out")
    assert tp.evaluate(problem, tmp_path / "out" / "policy.csv", episodes=3).mean_total == 1
    log = tp.simulate(problem, episodes=20).save(tmp_path / "log")[0]
    if form in ("array", "text", "float", "number"):
        assert tp.learn(problem, steps=0, warm_start=log).policy[state_of(4)] == Move.RIGHT
    elif form != "dict":
        with pytest.raises(tp.InputError, match="cannot be read as one like"):
            tp.learn(problem, steps=0, warm_start=log)
    if form in ("named tuple", "text"):
        assert run.q.to_dict() == tp.learn(problem, "dyna-q", steps=1201).q.to_dict()


def test_a_model_is_listed_only_where_it_is_small():
    def outcomes(cell, move):
        return [(0.8, max(cell + move, 0), -1, cell + move == 0), (0.2, cell, -1)]

    endless = tp.ImplicitMDP({3: 0.5, 4: 0.5}, [-1, 1], outcomes, gamma=1)
    run = tp.learn(endless, steps=3000, max_episode_steps=30, evaluation_episodes=2000)
    assert run.optimal_value is None and run.policy_value == pytest.approx(-3.5 / 0.8, abs=0.1)
    small = dataclasses.replace(endless, actions=lambda cell: [-1, 1] if cell < 9 else [-1])
    assert tp.learn(small, steps=500).policy_value == pytest.approx(-3.5 / 0.8)
    assert tp.learn(tp.load(small, listed=False), steps=500).optimal_value is None
    for sent in small, "dyna-maze":
        assert tp.learn(cloudpickle.loads(cloudpickle.dumps(tp.load(sent, listed=False))), steps=9).real_steps == 9


def test_a_log_warms_an_agent_that_finds_its_states(tmp_path):
    log = tp.simulate(grid(4), episodes=60)
    for source in log, log.save(tmp_path)[0]:
        run = tp.learn(grid(4), steps=0, warm_start=source)
        assert set(run.problem.states) == set(grid_table(4).states) - {(3, 3)}
        assert run.policy[3, 0] == 2


@tp.part
class Counting(NamedTuple):
    """Replays the remembered pair that has had the fewest updates."""

    updates: np.ndarray
    by_state: np.ndarray

    def choose(self, agent, rng):
        first, second = (
            agent.seen.recall(rng.below(agent.seen.pair_count())),
            agent.seen.recall(rng.below(agent.seen.pair_count())),
        )
        self.by_state[agent.end] += 1
        return first if self.updates[first] < self.updates[second] else second

    def updated(self, agent, pair):
        self.updates[pair] += 1


@tp.part
class Latest(NamedTuple):
    successors: np.ndarray
    rewards: np.ndarray

    def record(self, pair, successor, reward):
        self.successors[pair], self.rewards[pair] = successor, reward

    def sample(self, pair, rng):
        return self.successors[pair], self.rewards[pair]

    def move_end(self, old, new):
        self.successors[self.successors == old] = new


def test_a_part_that_is_made_from_the_space_grows(request, tmp_path):
    agent = tp.Dyna(
        search=lambda space: Counting(np.zeros(space.pairs), np.zeros(len(space.states) + 1)),
        model=lambda space: Latest(np.zeros(space.pairs, np.int64), np.zeros(space.pairs)),
        planning_steps=2,
    )
    problem = grid(7, start=(6, 5))
    roomy = tp.learn(problem, agent, steps=1500)
    request.getfixturevalue("cramped")
    tp.learn(problem, agent, steps=100).agent.save(tmp_path / "a.agent")
    grown = tp.learn(problem, tp.load_agent(tmp_path / "a.agent", agent=agent), steps=1400)
    assert grown.q.to_dict() == roomy.q.to_dict() and len(grown.problem.states) > 8
    assert grown.agent.parts.search.by_state[-1] == 3000


@tp.part
class Forgetful(NamedTuple):
    def record(self, pair, successor, reward):
        pass

    def sample(self, pair, rng):
        return 0, 0.0


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (tp.Dyna(search=Counting(np.zeros(99), np.zeros(99))), r"fixed size.*search=lambda space: Counting\("),
        (tp.Dyna(model=Forgetful()), r"move_end\(self, old, new\)"),
        (tp.Dyna(search=lambda space: Counting(np.zeros(3 * space.pairs), np.zeros(9999))), "updates cannot grow"),
        (tp.Dyna(model="known"), "needs a table"),
        ("r-max", "needs max_reward"),
    ],
)
def test_an_agent_that_cannot_find_states_is_refused_at_once(agent, message):
    with pytest.raises(tp.InputError, match=message):
        tp.learn(grid(3), agent, steps=0)


class Dictionary:
    def __init__(self, rng):
        self.rng, self.q = rng, {}

    def act(self, state, actions):
        values = self.q.setdefault(state, dict.fromkeys(actions, 0.0))
        return actions[self.rng.integers(len(actions))] if self.rng.random() < 0.3 else max(values, key=values.get)

    def observe(self, state, action, reward, next_state, terminated):
        later = 0 if terminated else max(self.q.get(next_state, {0: 0}).values())
        self.q[state][action] += 0.2 * (reward + later - self.q[state][action])

    def policy(self, state):
        return max(self.q[state], key=self.q[state].get) if state in self.q else 0


def test_an_agent_in_plain_python_finds_states_too(cramped):
    run = tp.learn(grid(4, compile=numba.njit), Dictionary, steps=3000)
    assert len(run.agent.inner.q) == 15 and run.policy[3, 0] == 2

    class Sized(Dictionary):
        def __init__(self, n_states): ...

    with pytest.raises(tp.InputError, match="takes n_states.*dict"):
        tp.learn(grid(4), Sized)


class Counter:
    count = 0


def in_place(state, action, rng):
    state.count += 1
    return state, 0.0, False


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (tp.Simulator(walk, [1]), "has no start"),
        (walk, r"tp.Simulator\(step"),
        (tp.Simulator(walk, [1], start=lambda: 0), r"start\(rng\), failed with TypeError"),
        (tp.Simulator(lambda s, a, rng: (s, 1.0), [1], start=0), r"state 0 with action 1 failed.*returned \(0, 1.0\)"),
        (tp.Simulator(lambda s, a, rng: (s, True, 1.0), [1], start=0), "terminated must be true or false"),
        (tp.Simulator(lambda s, a, rng: (s, np.nan, False), [1], start=0), "reward of nan for action 1 in state 0"),
        (tp.Simulator(walk, lambda cell: [1] * (cell < 2), start=0), "state 2, which has no legal action"),
        (tp.Simulator(walk, lambda cell: [1, 1], start=0), "lists an action twice"),
        (tp.Simulator(walk, lambda cell: range(10**5), start=0), "the limit is 10,000"),
        (tp.Simulator(lambda s, a, rng: ((*s, a), 0, False), [1], start=()), "hardly ever repeat"),
        (tp.Simulator(in_place, [1], start=Counter()), "changed its state in place"),
        (tp.Simulator(lambda s, a, rng: (Counter(), 0, False), [1], start=0), "hardly ever repeat.*frozen dataclass"),
        (tp.Simulator(lambda s, a, rng: ((rng.random(), 1), 0, False), [1], start=0), r"1,02\d have.*state=tp.Bins"),
    ],
)
def test_refusals(problem, message):
    with pytest.raises(tp.InputError, match=message):
        tp.learn(problem, "q-learning", steps=2000)


def test_states_that_never_repeat_are_refused_before_they_fill_the_memory():
    clock = tp.Simulator(lambda tick, action, rng: (tick + 1, 0.0, False), [0, 1], start=0)
    with pytest.raises(tp.InputError, match=r"hardly ever repeat.* 1\d\d,\d\d\d have been found.*state="):
        tp.learn(clock, "q-learning", steps=10**9)
    with pytest.raises(tp.InputError, match=r"50\d states.*raise max_states"):
        tp.learn(clock, "q-learning", steps=10**9, max_states=500)
    long_day = tp.Simulator(lambda tick, action, rng: (tick + 1, 0.0, tick == 8760), [0, 1], start=0)
    assert len(tp.learn(long_day, "q-learning", steps=9000).problem.states) == 8761


def test_an_agent_goes_on_only_with_its_own_actions_and_states():
    run = tp.learn(grid(3), "dyna-q", steps=20)
    with pytest.raises(tp.InputError, match="actions are not those"):
        tp.learn(GAMBLER, run, gamma=0.99)
    with pytest.raises(tp.InputError, match="came from whole observations, not from a function"):
        tp.learn(grid(3), run, state=sum)
    assert pickle.loads(pickle.dumps(tp.learn(GAMBLER, steps=50).policy))[8] in stakes(8)


def test_a_comparison_estimates_values(tmp_path):
    options = {"steps": 1500, "runs": 4, "points": 3, "workers": 1, "out": tmp_path}
    agents = ["auto", "dyna-q", tp.MCTS(simulations=2, horizon=3)]
    found = tp.compare(grid(4, max_episode_steps=50), agents, evaluation_episodes=300, **options)
    assert not found.failures and "estimate, from 300 simulated episodes of at most 50 steps" in str(found.view().lines)
    curve = found.curve("auto", "policy_value")
    assert list(curve.x) == [500, 1000, 1500]
    assert curve.value[-1] == pytest.approx(tp.solve(grid_table(4)).start_value, rel=0.05)
    alone = tp.learn(grid(4, max_episode_steps=50), "dyna-q", steps=1500, seed=2, evaluation_episodes=300)
    assert found.samples("dyna-q", "policy_value")[2, -1] == alone.policy_value
    assert found.samples("dyna-q", "total_reward")[2, -1] == alone.total_reward
    with pytest.raises(tp.InputError, match="evaluation"):
        tp.compare(grid(4, max_episode_steps=50), agents, evaluation_episodes=5, **options)


def test_the_command_line_learns_saves_and_compares_a_step_function(tmp_path, cli):
    (tmp_path / "walk.py").write_text(
        "import tabplan as tp\n"
        "def step(cell, move, rng):\n"
        "    cell = max(cell + move, 0)\n"
        "    return cell, -1, cell == 3\n"
        "problem = tp.Simulator(step, [-1, 1], gamma=1, start=0)\n"
    )
    problem, saved = f"{tmp_path / 'walk.py'}:problem", tmp_path / "a.agent"
    assert "--evaluation-episodes" in cli("learn", problem, "--steps", 101, "--save", saved, "--out", tmp_path / "out")
    summary = cli("learn", problem, "--resume", saved, "--steps", 99, "--evaluation-episodes", 5, "--json")
    assert (summary["real_steps"], summary["policy_value"], summary["evaluation"]["interval"]) == (200, -3, [-3, -3])
    assert cli("evaluate", problem, tmp_path / "out" / "policy.csv", "--episodes", 3, "--json")["start_value"] == -3
    assert "raise max_states" in cli("learn", problem, "--set", "max_states=1", "--save", saved, status=2)
    assert cli("learn", problem, "--set", "max_states=9", "--resume", saved, "--steps", 9, "--json")["real_steps"] > 9
    compared = tabplan("compare", problem, "--runs", 4, "--steps", 300, "--evaluation-episodes", 2, "--workers", 2)
    assert compared.returncode == 0 and "policy value" in compared.stdout, compared.stderr


def test_where_an_episode_was_cut_is_not_taken_for_a_way_out():
    """Leaving costs 5. Wandering costs 1 a step for ever, and every episode of it is cut in a new state."""

    def step(steps, action, rng):
        return steps + 1, -5 if action == "leave" else -1, action == "leave"

    run = tp.learn(tp.Simulator(step, ["wander", "leave"], start=0, max_episode_steps=3), steps=200)
    assert run.policy[0] == "leave" and run.q[0, "leave"] == -5


def test_an_own_loop_gets_its_actions_back(tmp_path):
    for actions in list(Move), lambda state: list(Move):
        agent = tp.DynaQ(epsilon=0).start(actions=actions)
        agent.observe(0, Move.RIGHT, 1.0, 1)
        agent.save(tmp_path / "a.agent")
        loaded = tp.load_agent(tmp_path / "a.agent", actions=actions)
        assert loaded.act(0) is Move.RIGHT and loaded.act(7) in Move
    assert tp.DynaQ().start(actions=gymnasium.spaces.Discrete(1, start=5)).act("here") == 5


def test_an_interruption_leaves_no_state_half_added(monkeypatch):
    add = room.PairLayout.add

    def interrupted(layout, actions):
        add(layout, actions)
        if layout.in_use[0] == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="interrupted"):
        patch.setattr(room.PairLayout, "add", interrupted)
        run = tp.learn(uneven_grid(), "dyna-q", steps=500)
    assert run.interrupted and len(run.problem.states) == 4
    later = tp.learn(uneven_grid(), run, steps=500)
    assert all(list(later.q[cell]) == list(range(cell[0] % 2, 4)) for cell in later.q)


def test_a_finished_run_frees_its_memory_at_once():
    tp.learn(grid(5), "dyna-q", steps=50)
    gc.disable()
    try:
        agent = tp.learn(grid(5), "dyna-q", steps=50).agent
        references = weakref.ref(agent), weakref.ref(agent.found)
        del agent
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_episodes_that_never_end_are_refused(monkeypatch):
    monkeypatch.setattr("tabplan.learning.runner._LONGEST_FIRST_EPISODE", 1000)
    with pytest.raises(tp.InputError, match="no episode.*Give steps, or set max_episode_steps"):
        tp.learn(tp.Simulator(lambda state, action, rng: (0, 1, False), [0], start=0), "q-learning", episodes=1)


def test_an_ending_stays_one_while_the_model_and_the_states_both_need_room(cramped):
    rng, agent = np.random.default_rng(0), tp.DynaQ(planning_steps=0).start(actions=1)
    for state in range(150):
        for _ in range(1 + 30 * (state % 3)):
            agent.observe(state, 0, rng.random(), rng.integers(state + 1))
        agent.observe(f"last {state}", 0, 1.0, None, terminated=True)
    assert all(agent.model.outcomes(f"last {state}", 0)[0].terminated for state in range(150))


def test_found_states_are_shown_in_order(tmp_path):
    run = tp.learn(GAMBLER, steps=300)
    run.save(tmp_path)
    assert list(map(int, tp.read_policy(tmp_path / "policy.csv"))) == list(range(1, 16)) != list(run.policy)
