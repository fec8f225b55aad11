"""From an environment's observations to states: bins, functions, and forms that need nothing."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from step_functions import door_key, grid

import tabplan as tp


class Guess(gym.Env):
    """One step, which pays 1 for the action that `answer` gives for the observation."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, answer, draw=None):
        self.observation_space, self.answer, self.draw = space, answer, draw

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.shown = self.draw(self.np_random) if self.draw else self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == self.answer(self.shown)), True, False, {}


def score(env, policy):
    return np.mean([policy[seen] == env.answer(seen) for seen, _ in (env.reset(seed=seed) for seed in range(200))])


PIXELS = spaces.Box(0, 1, (2, 2), np.uint8)


@pytest.mark.parametrize(
    ("space", "answer"),
    [
        (spaces.MultiDiscrete([2, 3]), lambda seen: seen[1] % 2),
        (spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Discrete(2)), lambda seen: seen["b"][0]),
        (spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)]), lambda seen: seen[0][1]),
        (PIXELS, lambda seen: seen[1, 0]),
        (spaces.Text(2, charset="ab"), lambda seen: seen[0] == "a"),
        (spaces.Dict(image=PIXELS, mission=spaces.Text(1, charset="ab")), lambda seen: seen["mission"] == "a"),
    ],
)
def test_discrete_observations_need_nothing(space, answer):
    env = Guess(space, answer)
    run = tp.learn(env, steps=600)
    seen = env.reset(seed=0)[0]
    assert score(env, run.policy) == 1
    assert run.q[seen][answer(seen)] == run.q[seen, answer(seen)] == 1
    assert run.agent.act(seen) in (0, 1)
    assert tp.evaluate(env, run, episodes=20).start_value == 1


def test_a_vast_discrete_space_is_not_listed():
    env = Guess(spaces.MultiDiscrete([10**4] * 3), lambda seen: seen[0] % 2, lambda rng: np.full(3, rng.integers(9)))
    run = tp.learn(env, steps=200)
    assert len(run.problem.states) == 9 and score(env, run.policy) == 1


def test_continuous_observations_get_the_line_to_write(cli):
    for job in tp.learn, tp.compare, tp.DynaQ().start:
        with pytest.raises(tp.InputError, match=r"continuous.*state=tp.Bins\(10\)"):
            job("gym:MountainCar-v0")
    assert "--bins 10" in cli("learn", "gym:CartPole-v1", status=2)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_bins_cope_with_infinite_bounds_at_any_scale(scale, bound):
    space = spaces.Box(np.float32([0, -bound]), np.float32([1, bound]))
    env = Guess(space, lambda seen: abs(seen[1] / scale - 5) < 1, lambda rng: np.array([0.5, rng.normal(5) * scale]))
    assert score(env, tp.learn(env, state=tp.Bins(20), steps=1000).policy) > 0.9


@pytest.mark.parametrize("bins", [tp.Bins(edges=[0.25]), tp.Bins([[0.25], None]), tp.Bins(4)], ids=repr)
def test_bins_leave_what_is_discrete_alone(bins):
    space = spaces.Dict(level=spaces.Box(0, 1, (1,)), mode=spaces.Discrete(3))
    env = Guess(space, lambda seen: (seen["level"][0] < 0.25) != (seen["mode"] == 1))
    run = tp.learn(env, state=bins, steps=500)
    assert score(env, run.policy) == 1 and ("under 0.25", 2) in run.policy


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2))
def test_each_number_falls_in_the_bin_that_its_label_names(numbers):
    agent = tp.QLearning().start(actions=1, state=tp.Bins([[-1, 0], [5]]))
    agent.act(np.array(numbers))
    first = "under -1" if numbers[0] < -1 else "-1 to 0" if numbers[0] < 0 else "0 and over"
    assert list(agent.problem.states) == [(first, "under 5" if numbers[1] < 5 else "5 and over")]


def test_a_bin_that_was_never_seen_takes_the_action_of_the_nearest():
    env = Guess(spaces.Box(0, 1, (1,)), lambda seen: seen[0] > 0.5, lambda rng: rng.uniform(0.3, 0.7, 1))
    policy = tp.learn(env, state=tp.Bins(10), steps=300).policy
    assert [policy[[level]] for level in (-3, 0.05, 0.95, 7)] == [0, 0, 1, 1] and [0.95] not in policy


def test_a_function_from_numbers_to_numbers_is_not_applied_to_its_own_labels(tmp_path):
    env = Guess(spaces.Discrete(100), lambda seen: seen // 10 % 2)
    run = tp.learn(env, state=lambda seen: seen // 10, steps=300)
    assert score(env, run.policy) == 1
    assert dict(run.policy) == run.policy.to_dict() == {tens: tens % 2 for tens in range(10)}
    assert all(run.policy[label] == action for label, action in run.policy.items())
    assert tp.evaluate(env, tp.solve(run.model), episodes=50).start_value == 1
    assert tp.evaluate(run.model, run.policy.to_dict()).start_value == pytest.approx(1)
    run.agent.save(tmp_path / "a.agent")
    assert dict(tp.load_agent(tmp_path / "a.agent", env, state=lambda seen: seen // 10).policy) == dict(run.policy)
    with pytest.raises(tp.InputError, match="labels, and not observations"):
        tp.evaluate(env, dict(run.policy), episodes=5)


def test_a_table_and_a_step_function_take_state_too():
    run = tp.learn("gym:FrozenLake-v1", state=lambda cell: f"row {cell // 4}", steps=2000)
    assert sorted(run.policy) == ["row 0", "row 1", "row 2", "row 3"] and run.policy[5] == run.policy["row 1"]
    assert run.optimal_value is None
    assert 0 <= tp.evaluate("gym:FrozenLake-v1", run).start_value < 0.55
    assert len(tp.learn("dyna-maze", state=lambda cell: cell[0], steps=500).policy) == 6

    drift = tp.Simulator(
        lambda x, push, rng: (x + push + rng.normal(0, 0.1), -abs(x), abs(x) > 9), [-0.3, 0.3], start=0.0
    )
    policy = tp.learn(drift, state=tp.Bins(edges=[-1, 0, 1]), steps=3000).policy
    assert (policy[-0.5], policy[0.5]) == (0.3, -0.3)


def test_bins_are_saved_and_a_function_is_asked_for(tmp_path):
    path, env = tmp_path / "a.agent", gym.make("CartPole-v1")
    run = tp.learn(env, "dyna-q", state=tp.Bins(4), steps=500)
    run.agent.save(path)
    seen = [env.reset(seed=seed)[0] * 30 for seed in range(50)]
    assert [tp.load_agent(path).policy[each] for each in seen] == [run.policy[each] for each in seen]
    for options in {}, {"state": tp.Bins(4)}:
        later = tp.learn(env, tp.load_agent(path), steps=100, **options)
        assert later.real_steps == 600 and list(later.problem.states)[:9] == list(run.problem.states)[:9]
    with pytest.raises(tp.InputError, match=r"came from Bins\(4\), not from Bins\(5\)"):
        tp.learn(env, tp.load_agent(path), state=tp.Bins(5))

    whole = tp.learn(grid(6), "dyna-q", state=sum, steps=300)
    tp.learn(grid(6), "dyna-q", state=sum, steps=103).agent.save(path)
    assert tp.learn(grid(6), tp.load_agent(path), state=sum, steps=197).q.to_dict() == whole.q.to_dict()
    assert tp.load_agent(path, state=sum).act((1, 2)) in range(4)
    with pytest.raises(tp.InputError, match="Pass it again as state="):
        tp.learn(grid(6), tp.load_agent(path))


@pytest.mark.parametrize(
    ("problem", "state", "message"),
    [
        ("gym:CartPole-v1", 10, r"tp.Bins\(10\), not 10"),
        ("gym:CartPole-v1", tp.Bins([4, 4]), "2 entries, for 4"),
        ("gym:CartPole-v1", lambda seen: seen[7], "state= failed on the observation.*IndexError"),
        ("gym:CartPole-v1", lambda seen: None, "gave None"),
        ("gym:CartPole-v1", tuple, "hardly ever repeat.*fewer bins"),
        ("gym:Blackjack-v1", tp.Bins(4), "nothing for Bins"),
        ("blocking-maze", sum, "changes as it is learned"),
        ("gambler", lambda capital: capital // 10, "must depend on the state's label alone"),
    ],
)
def test_refusals(problem, state, message):
    with pytest.raises(tp.InputError, match=message):
        tp.learn(problem, "q-learning", state=state, steps=3000)


def test_the_command_line_takes_bins_and_a_function(cli, tmp_path):
    options = "gym:MountainCar-v0", "--steps", 400, "--agent", "dyna-q"
    assert "The edges of the bins run from -0.75 to 0.15" in cli(
        "learn", *options, "--bins", "4,2", "--out", tmp_path / "a"
    )
    found = cli(
        "evaluate",
        options[0],
        tmp_path / "a" / "policy.csv",
        "--bins",
        "4,2",
        "--episodes",
        2,
        "--otherwise",
        "random",
        "--json",
    )
    assert found["cut_at"] == 200 and -200 <= found["mean_total"] < -80
    (tmp_path / "own.py").write_text("def heading(seen):\n    return 'right' if seen[1] > 0 else 'left'\n")
    assert cli("learn", *options, "--state", f"{tmp_path / 'own.py'}:heading", "--json")["policy"].keys() == {
        "left",
        "right",
    }
    (tmp_path / "job.toml").write_text('problem = "gym:MountainCar-v0"\nbins = 4\nevaluation_episodes = 1\npoints = 1')
    assert cli("compare", tmp_path / "job.toml", *options[1:], "--runs", 2, "--workers", 1, "--json")["evaluation"]


@pytest.mark.parametrize(
    ("make", "state", "steps", "least"),
    [
        (lambda: "gym:MountainCar-v0", tp.Bins(40), 200_000, -125),
        (lambda: "gym:CartPole-v1", tp.Bins(8), 200_000, 250),
        (door_key, None, 50_000, 0.9),
    ],
    ids=["MountainCar", "CartPole", "DoorKey"],
)
def test_the_default_agent_masters_the_classics(make, state, steps, least):
    """In the median of three seeds. `benchmarks/bench_environments.py` has ten."""
    runs = (tp.learn(make(), state=state, steps=steps, seed=seed, evaluation_episodes=50) for seed in range(3))
    assert np.median([run.evaluation.mean_total for run in runs]) >= least


def test_neighbouring_bins_settle_what_is_noise_but_not_what_is_clear():
    def step(levels, action, rng):
        return levels, action * (-5 if levels[0] > 0.9 and levels[1] > 0.9 else 0.25) + rng.normal(), True

    problem = tp.Simulator(step, [0, 1], start=lambda rng: (rng.random(), rng.random()))
    run = tp.learn(problem, tp.Auto(curiosity=1), state=tp.Bins([np.arange(1, 10) / 10] * 2), steps=8000)
    assert run.policy[0.95, 0.95] == 0
    assert sum(run.policy.values()) > sum(values[1] > values[0] for values in run.q.values())


def test_neighbours_are_not_heard_across_an_edge_where_the_best_action_changes():
    def step(levels, action, rng):
        return levels, action * (0.3 if levels[0] < 0.5 else -0.9) + rng.normal(), True

    problem = tp.Simulator(step, [0, 1], start=lambda rng: (rng.random(), rng.integers(20)))
    run = tp.learn(problem, tp.Auto(curiosity=1), state=tp.Bins([[0.5], None]), steps=8000)
    assert np.mean([run.policy[0.2, kind] for kind in range(20)]) > 0.8
