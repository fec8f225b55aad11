"""The agents that Dyna is compared with: against slow twins, and against published results.

SARSA, Double Q-learning and n-step returns also meet the book's figures in `reproduce`.
"""

import gymnasium
import numpy as np
import pytest
from baseline_twins import Table, double_q, optimistic_values
from helpers import from_dict, random_outcomes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tabplan as tp
from tabplan.book.temporal_difference import random_walk, walk_error

SEEDS = st.integers(0, 10**6)
RULES = ["sample", "sarsa", "expected-sarsa"]
BASELINES = [
    tp.Sarsa(planning_steps=2, epsilon=tp.Linear(1, 0.1, episodes=20)),
    tp.ExpectedSarsa(n_steps=3, acting="softmax", alpha=tp.Exponential(1, 0.1, steps=300)),
    tp.QLearning(trace=0.8, epsilon=tp.ByCount(0.5)),
    tp.DoubleQ(planning_steps=2),
    tp.MonteCarlo(),
    tp.RMax(known_after=3),
    tp.MBIE(),
    tp.PosteriorSampling(period=25, threshold=0.1),
]


def recorded(seed, agent, **budget):
    """A run on a random problem whose episodes end and are cut; its actions by state; and its episodes."""
    outcomes = random_outcomes(seed)
    run = tp.learn(from_dict(outcomes, 0.9), agent, seed=seed, max_episode_steps=9, record=True, **budget)
    states, actions, episodes = run.problem.states, run.problem.actions, [[]]
    for row in run.record.transitions:
        after = None if row["terminated"] else states[row["next_state"]]
        episodes[-1].append((states[row["state"]], actions[row["action"]], row["reward"], after))
        episodes += [[]] * bool(row["terminated"] or row["truncated"])
    return run, outcomes, [episode for episode in episodes if episode]


def flat(episodes):
    return [step for episode in episodes for step in episode]


def assert_same(run, q, by_pair=None, tolerance=1e-7):
    values = run.q if by_pair is None else tp.ActionValues(run.problem.space, by_pair)
    pairs = [(state, action) for state in values for action in values[state]]
    assert [values[pair] for pair in pairs] == pytest.approx([q[pair] for pair in pairs], abs=tolerance)


@pytest.mark.parametrize("rule", RULES)
@given(SEEDS, st.integers(1, 12))
def test_n_step_returns_against_the_twin(rule, seed, n):
    run, actions, episodes = recorded(seed, tp.QLearning(update=rule, n_steps=n, alpha=0.3, epsilon=0.3), episodes=25)
    twin = Table(actions, 0.9, 0.3, 0.3)
    for episode in episodes:
        twin.n_step(episode, n, rule)
    assert_same(run, twin.q)


@pytest.mark.parametrize("rule", RULES)
@given(SEEDS, st.floats(0.01, 1), st.sampled_from(["replacing", "accumulating"]))
def test_traces_against_the_twin(rule, seed, decay, kind):
    agent = tp.QLearning(update=rule, trace=decay, trace_kind=kind, alpha=0.2, epsilon=0.3)
    run, actions, episodes = recorded(seed, agent, episodes=25)
    twin = Table(actions, 0.9, 0.2, 0.3)
    for episode in episodes:
        twin.traces(episode, decay, rule, kind == "accumulating")
    assert_same(run, twin.q)


@given(SEEDS)
def test_monte_carlo_against_the_twin(seed):
    run, actions, episodes = recorded(seed, tp.MonteCarlo(epsilon=0.3), episodes=25)
    (twin := Table(actions, 0.9, None, 0.3)).monte_carlo(episodes)
    assert_same(run, twin.q)


@given(SEEDS)
def test_double_q_against_the_twin(seed):
    run, actions, episodes = recorded(seed, tp.DoubleQ(alpha=0.3), steps=200)
    coins, targets = run.record.transitions["table"], run.record.transitions["target"]
    assert_same(run, double_q(flat(episodes), coins, targets, actions, 0.9, 0.3))
    assert 60 < coins.sum() < 140


@pytest.mark.parametrize(
    ("agent", "known_after", "beta"), [(tp.RMax(known_after=4), 4, 0), (tp.MBIE(beta=0.2), None, 1)]
)
@settings(max_examples=8)
@given(SEEDS)
def test_the_optimists_against_value_iteration(agent, known_after, beta, seed):
    run, actions, episodes = recorded(seed, agent.replace(max_reward=5, threshold=1e-7), steps=60)
    expected = optimistic_values(flat(episodes), actions, 0.9, 5, known_after, beta)
    assert_same(run, expected, run.agent.parts.values.q, 1e-4)


def test_posterior_sampling_draws_from_the_dense_posterior():
    """The twin is SciPy's beta and t distributions, which are the marginals of the Dirichlet and the normal-gamma."""
    agent = tp.PosteriorSampling(prior=2, reward_scale=0.5, period=1, threshold=100).start(states=3, actions=1)
    rewards = np.array([1.0, 3.0, 2.0, 2.5, 0.5])
    for reward, after in zip(rewards, [1, 1, 1, 2, 0]):
        agent.observe(0, 0, reward, after)
    drawn, chances, means = agent.parts.update, [], []
    for _ in range(1500):
        agent.observe(2, 0, 0.0, 2)
        agent.plan()
        own = slice(drawn.first_outcome[1])
        chances.append(np.bincount(drawn.successor[own], drawn.probability[own], 4))
        means.append(drawn.reward[0])
    for count, sample in zip([1, 3, 1], np.transpose(chances)):
        assert stats.kstest(sample, stats.beta(count + 0.5, 7 - count - 0.5).cdf).pvalue > 1e-3
    assert np.mean(chances, axis=0)[3] == pytest.approx(0.5 / 7, abs=0.01)
    n, shape = 5, 1 + 5 / 2
    rate = 0.25 + (n * rewards.var() + n / (n + 1) * rewards.mean() ** 2) / 2
    posterior = stats.t(2 * shape, rewards.sum() / (n + 1), np.sqrt(rate / shape / (n + 1)))
    assert stats.kstest(means, posterior.cdf).pvalue > 1e-3


def test_posterior_sampling_solves_each_draw():
    run = tp.learn("riverswim", tp.PosteriorSampling(threshold=1e-9), steps=250, gamma=0.9)
    drawn, P = run.agent.parts.update, np.zeros((12, 7))
    outcomes = slice(drawn.first_outcome[-1])
    pairs = np.repeat(np.arange(12), np.diff(drawn.first_outcome))
    np.add.at(P, (pairs, drawn.successor[outcomes]), drawn.probability[outcomes])
    q = np.zeros(12)
    for _ in range(400):
        q = drawn.reward + 0.9 * P[:, :6] @ q.reshape(6, 2).max(axis=1)
    assert run.agent.parts.values.q == pytest.approx(q, abs=1e-6)


def mean_of(measure, problem, agent, runs, **budget):
    comparison = tp.compare(problem, {"agent": agent}, runs=runs, points=1, workers=1, **budget)
    return comparison.samples("agent", measure).mean(axis=0)


def test_sarsa_in_the_wind():
    """Example 6.5: about 170 episodes in 8,000 steps, and then about 17 steps each, where the least is 15."""
    assert 150 < mean_of("episodes", "windy-grid", tp.Sarsa(alpha=0.5), 30, steps=8_000)[-1] < 200
    assert 16 < mean_of("episode_steps", "windy-grid", tp.Sarsa(alpha=0.5), 30, episodes=600)[-200:].mean() < 22


def test_expected_sarsa_on_the_cliff():
    """Figure 6.3: at alpha 1 it settles at about -21 an episode, and SARSA at under -80."""
    agents = tp.ExpectedSarsa(alpha=1), tp.Sarsa(alpha=1)
    expected, plain = (mean_of("episode_return", "cliff", agent, 5, episodes=5_000)[500:].mean() for agent in agents)
    assert -23 < expected < -19 and plain < -70


def test_traces_on_the_random_walk():
    """Figure 12.6: TD(lambda) is best near lambda 0.8, with an error of about 0.26, where TD(0) has 0.35."""
    agent = tp.Sarsa(trace=0.8, trace_kind="accumulating", alpha=0.3)
    assert 0.24 < walk_error(random_walk(), agent, range(100)) < 0.29


def test_monte_carlo_at_blackjack():
    """Figure 5.2: with no usable ace, stick on 17 and over, and against a 7 or higher hit up to 15."""
    policy = tp.learn(gymnasium.make("Blackjack-v1"), tp.MonteCarlo(epsilon=0.3), gamma=1, episodes=150_000).policy
    assert all(policy[total, dealer, 0] == 0 for total in range(18, 22) for dealer in range(1, 11))
    assert np.mean([policy[total, dealer, 0] for total in range(12, 16) for dealer in (7, 8, 9, 10, 1)]) >= 0.8


def strehl_riverswim():
    def outcomes(state, action):
        if action == "left":
            return [(1, max(state - 1, 0), 5 * (state == 0))]
        if state == 5:
            return [(0.3, 5, 10_000), (0.7, 4, 0)]
        return [(0.3, state + 1, 0), (0.6, state, 0), (0.1, max(state - 1, 0), 0)]

    return tp.MDP.from_function({1: 0.5, 2: 0.5}, ["left", "right"], outcomes, 0.95)


@pytest.mark.parametrize(("agent", "published"), [(tp.RMax(known_after=16), 3.02e6), (tp.MBIE(beta=0.4), 3.2e6)])
def test_the_optimists_on_their_papers_river(agent, published):
    """Strehl and Littman (2008): the reward in 5,000 steps, with their settings."""
    assert mean_of("total_reward", strehl_riverswim(), agent, 100, steps=5_000)[-1] == pytest.approx(published, 0.05)


def test_posterior_sampling_on_its_papers_river():
    """Osband, Russo and Van Roy (2013), table 1: a regret of 106 to 688 in 10,000 steps, where UCRL2 has over 1,200."""
    assert 106 < mean_of("regret", "riverswim", tp.PosteriorSampling(), 30, steps=10_000)[-1] < 688


@pytest.mark.parametrize("agent", [tp.Sarsa(), tp.ExpectedSarsa(), tp.DoubleQ()], ids=repr)
def test_planning_reaches_the_rules_own_values(agent):
    """Whatever is done in the one state pays 1 or 0, so an epsilon of 0.5 is worth 0.75 a step."""
    mdp = tp.MDP.from_function(0, [0, 1], lambda state, action: [(1, 0, action)], 0.5)
    run = tp.learn(mdp, agent.replace(planning_steps=50, epsilon=0.5, alpha=0.002), steps=800)
    assert run.q[0][1] == pytest.approx(2 if isinstance(agent, tp.DoubleQ) else 1.75, abs=0.02)


@pytest.mark.parametrize("agent", BASELINES, ids=repr)
@settings(max_examples=5)
@given(SEEDS, st.integers(0, 150))
def test_saving_at_any_step_changes_nothing(agent, tmp_path_factory, seed, stop):
    world = tp.load(from_dict(random_outcomes(seed, 5, 3, 30), 0.9), max_episode_steps=40)
    tp.learn(world, agent, steps=stop, seed=seed).agent.save(path := tmp_path_factory.mktemp("agents") / "agent")
    resumed, whole = (
        tp.learn(world, tp.load_agent(path), steps=200 - stop),
        tp.learn(world, agent, steps=200, seed=seed),
    )
    assert np.array_equal(resumed.agent.parts.values.q, whole.agent.parts.values.q)


@pytest.mark.parametrize("agent", BASELINES, ids=repr)
def test_python_and_machine_code_agree(agent):
    tables = []
    for when in "never", "always":
        with tp.jit(when):
            run = tp.learn(tp.load("dyna-maze", slip=0.1, max_episode_steps=30, start=(1, 8)), agent, steps=150)
            tables.append(run.agent.parts.values.q)
    assert np.array_equal(*tables) and tables[0].any()


@pytest.mark.parametrize("agent", BASELINES, ids=repr)
def test_masks_and_more_states_in_ones_own_loop(agent):
    bounds = {name: 9 for name in ("max_reward", "reward_scale") if name in agent.names()}
    learner, rng = agent.replace(**bounds).start(states=2, actions=3, gamma=0.5), np.random.default_rng(0)
    for step in range(120):
        if step == 60:
            learner.add_states([2])
        mask, state = rng.permutation([1, 0, rng.integers(2)]), step // 2 % (2 + (step >= 60))
        action = learner.act(state, mask)
        assert mask[action]
        learner.observe(state, action, float(action), state, truncated=step % 10 == 9)
        learner.plan()
    assert np.isfinite(learner.values).all()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (tp.Linear(1, 0.25, steps=3), [1, 0.75, 0.5, 0.25, 0.25]),
        (tp.Exponential(1, 0.25, steps=2), [1, 0.5, 0.25, 0.25, 0.25]),
        ("linear(1, 0.5, episodes=2)", [1, 1, 0.75, 0.75, 0.5]),
        (tp.ByCount(2, start=0.5), [0.5, 0.5 / 4, 0.5 / 9, 0.5 / 16, 0.5 / 25]),
    ],
)
def test_schedules_of_alpha(schedule, expected):
    mdp = tp.MDP.from_function(0, [0], lambda state, action: [(1, 0, 1)], 0.5)
    run = tp.learn(mdp, tp.QLearning(alpha=schedule), steps=5, max_episode_steps=2, record=True)
    assert run.record.transitions["step_size"].tolist() == pytest.approx(expected)


def test_a_schedule_of_epsilon():
    mdp = tp.MDP.from_function(0, [0, 1], lambda state, action: [(1, 0, action, True)], 0.5)
    run = tp.learn(mdp, tp.QLearning(epsilon=tp.Linear(1, 0, steps=8_000)), steps=10_000, record=True)
    explored = 2 * (1 - run.record.transitions["action"].reshape(5, -1).mean(axis=1))
    assert explored == pytest.approx([7 / 8, 5 / 8, 3 / 8, 1 / 8, 0], abs=0.06)


@pytest.mark.parametrize(
    ("problem", "options", "optimum"),
    [
        ("cliff", {}, -13),
        ("windy-grid", {}, -15),
        ("windy-grid", {"king": True}, -7),
        ("four-rooms", {"slip": 0}, 0.9**13),
        ("maximisation-bias", {}, 0),
        ("deep-sea", {"size": 5}, 0.99**4 - 0.002 * (1 - 0.99**5) / 0.01),
        ("six-arms", {}, 0.01 * 0.99 * 6000 / 0.01 / (1 - 0.99**2)),
    ],
)
def test_the_problems_optima(problem, options, optimum):
    assert tp.solve(tp.load(problem, **options), tol=1e-9).start_value == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tp.Sarsa(n_steps=2, trace=0.5), "not both"),
        (lambda: tp.DoubleQ(trace=0.5), "defined for"),
        (lambda: tp.MonteCarlo(planning_steps=1), "cannot plan"),
        (lambda: tp.PrioritizedSweeping(update="sarsa"), "one-step errors"),
        (lambda: tp.learn("riverswim", "monte-carlo"), "never end"),
        (lambda: tp.learn("gym:Blackjack-v1", "r-max"), "needs max_reward"),
        (lambda: tp.learn("gym:Blackjack-v1", "posterior-sampling"), "needs reward_scale"),
        (lambda: tp.learn("racetrack", tp.PosteriorSampling(prior=1000)), "the limit is"),
        (lambda: tp.Sarsa(epsilon="fast"), "such as Linear"),
        (lambda: tp.Linear(1, 0), "steps or episodes"),
        (lambda: tp.Exponential(1, 0, steps=5), "above 0"),
    ],
)
def test_what_is_not_defined_is_refused(make, words):
    with pytest.raises(tp.InputError, match=words):
        make()


def test_through_the_command_line(cli):
    flags = "--agent", "sarsa", "--trace", 0.5, "--alpha", 0.5, "--epsilon", "Linear(1, 0, episodes=50)", "--json"
    agent = tp.Sarsa(trace=0.5, alpha=0.5, epsilon=tp.Linear(1, 0, episodes=50))
    assert cli("learn", "cliff", *flags)["total_reward"] == tp.learn("cliff", agent).total_reward
