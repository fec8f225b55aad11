"""The textbook's methods give the textbook's iterates, and a horizon takes final values."""

import numpy as np
import pandas as pd
import pytest
from helpers import from_dict

import tabplan as tp


def random_arrays(seed):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(7, 0.3), (7, 3))
    return P, rng.normal(size=(7, 3))


def plain_sweeps(P, R, gamma, values, evaluations, in_place):
    """Each sweep's values and policy."""
    policy = np.zeros(len(R), int)
    while True:
        for sweep in range(1 + evaluations):
            old, values = values, values.copy()
            for state in range(len(R)):
                q = R[state] + gamma * P[state] @ (values if in_place else old)
                policy[state] = policy[state] if sweep else q.argmax()
                values[state] = q[policy[state]]
            yield values, policy, np.abs(values - old).max()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("method", "options"), [("vi", {}), ("mpi", {"evaluation_sweeps": 3})])
def test_each_sweep_is_the_textbooks(method, options, in_place, seed):
    (P, R), first = random_arrays(seed), np.arange(7.0) * (seed > 0)
    mdp, options = tp.MDP.from_arrays(P, R, 0.9), options | {"in_place": in_place, "initial_values": first}
    solution = tp.solve(mdp, method, history=True, **options)
    twin = plain_sweeps(P, R, 0.9, first, options.get("evaluation_sweeps", 0), in_place)
    for ours, (values, policy, residual) in zip(solution.history, twin):
        assert ours.values == pytest.approx(values, abs=1e-12) and ours.residual == pytest.approx(residual, abs=1e-12)
        assert list(ours.policy.action_indices) == list(policy)
    assert list(solution.values) == list(solution.history[-1].values) == list(tp.solve(mdp, method, **options).values)
    assert np.abs(solution.values - tp.solve(mdp, tol=1e-12).values).max() <= solution.error_bound <= 1e-6
    assert solution.updates == 7 * len(solution.history)


def test_policy_iteration_alternates_improvement_and_exact_values():
    P, R = random_arrays(5)
    history, values = tp.solve(tp.MDP.from_arrays(P, R, 0.95), "pi", history=True).history, np.zeros(7)
    assert len(history) > 3
    for improved, evaluated in zip(history[::2], history[1::2]):
        policy = (R + 0.95 * P @ values).argmax(1)
        values = np.linalg.solve(np.eye(7) - 0.95 * P[range(7), policy], R[range(7), policy])
        assert (improved.kind, evaluated.kind) == ("improvement", "evaluation")
        assert list(improved.policy.action_indices) == list(policy) and evaluated.values == pytest.approx(values)


def test_a_budget_of_so_many_sweeps_gives_that_iterate_with_a_true_bound():
    P, R = random_arrays(0)
    mdp = tp.MDP.from_arrays(P, -R, 0.9, minimize=True)
    twin, early = plain_sweeps(P, R, 0.9, np.zeros(7), 0, False), tp.solve(mdp, "vi", max_updates=3 * 7)
    assert -early.values == pytest.approx([next(twin)[0] for _ in range(3)][-1]) and not early.converged
    assert np.abs(early.values - tp.solve(mdp).values).max() <= early.error_bound


def test_the_gamblers_first_sweeps_are_those_of_the_book():
    first, second, *_ = tp.solve("gambler", "vi", history=True).history
    assert first.values[[25, 49, 50, 99]] == pytest.approx([0, 0, 0.4, 0.4])
    assert second.values[[24, 25, 50, 75]] == pytest.approx([0, 0.16, 0.4, 0.64])


def test_iterates_that_settle_on_wrong_values_are_not_the_answer():
    """Waiting keeps the value of 1 that the first sweep gave, before the price of it was known."""
    world = {"a": {"wait": [(1, "a", 0)], "take": [(1, "b", 1)]}, "b": {"pay": [(1, "b", -2, True)]}}
    solution = tp.solve(from_dict(world, 1), "vi", history=True)
    assert (solution.history[-1].values[0], solution.start_value) == (1, 0) and "stalled" in solution.message


def test_history_on_the_command_line(cli, tmp_path):
    found = cli("solve", "forest", "--method", "vi", "--in-place", "--history", "--json", "--out", tmp_path)
    table = pd.read_csv(tmp_path / "history.csv")
    assert list(table.residual[::3]) == pytest.approx(found["residuals"]) and list(table.value[:3]) == [0, 1, 4]
    assert "residual" in cli("solve", "forest", "--method", "mpi", "--evaluation-sweeps", 2, "--history")
    assert "only value-iteration" in cli("solve", "forest", "--history", status=2)


MACHINE = tp.MDP.from_arrays(
    [[[0.5, 0.5], [1, 0]], [[0, 1], [0, 1]]], [[3, 0], [0, 0]], 1, states=["good", "bad"], actions=["run", "service"]
)


@pytest.mark.parametrize(
    "final",
    [
        [10, 0],
        {"good": 10},
        lambda state: 10 * (state == "good"),
        pd.Series({"bad": 0, "good": 10}),
        pd.DataFrame({"state": ["bad", "good"], "value": [0, 10]}),
    ],
)
def test_final_values(final):
    solution = tp.solve(MACHINE, horizon=2, final_values=final, gamma=0.9, history=True)
    assert (solution.policy_at(1)["good"], solution.start_value) == ("service", pytest.approx(8.1))
    assert [each.values[0] for each in solution.history] == pytest.approx([9, 8.1])
    running = tp.evaluate(MACHINE, dict.fromkeys(MACHINE.states, "run"), horizon=1, final_values=final)
    assert running.start_value == tp.solve(MACHINE, horizon=1, final_values=final, minimize=True).start_value == 8


def test_optimal_final_values_stay_optimal(cli, tmp_path):
    best = tp.solve("forest", tol=1e-10)
    best.save(tmp_path)
    assert tp.solve("forest", horizon=3, final_values=best).values == pytest.approx(best.values)
    found = cli("solve", "forest", "--horizon", 3, "--final-values", tmp_path / "values.csv", "--json")
    assert found["start_value"] == pytest.approx(26.244)
    assert cli("solve", "forest", "--horizon", 1, "--final-values", 0.5, "--json")["start_value"] == 0.9 * 0.5


@pytest.mark.parametrize(
    ("final", "complaint"),
    [([1, 2, 3], "2 numbers"), ({"god": 1}, "good"), ([np.nan, 0], "'good'.*finite"), (len, None), (int, "'good'")],
)
def test_bad_final_values(final, complaint):
    with pytest.raises(tp.InputError, match=complaint or "need a horizon"):
        tp.solve(MACHINE, horizon=1 if complaint else None, final_values=final)
