"""Models from arrays and functions."""

import numpy as np
import pytest
from scipy import sparse

import tabplan as tp

# pymdptoolbox's forest, as (A, S, S) and (S, A).
ASS = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
SAS, R = ASS.transpose(1, 0, 2), np.array([[0, 0], [0, 1], [4, 2.0]])
SHUFFLE = np.array([4, 1, 5, 0, 2, 3])


@pytest.mark.parametrize(
    ("P", "rewards", "options"),
    [
        (SAS, R, {}),
        (SAS.tolist(), R.ravel(), {}),
        (sparse.coo_matrix(SAS.reshape(6, 3)), R, {}),
        (SAS, np.repeat(R[:, :, None], 3, 2), {}),
        (sparse.csr_array(SAS.reshape(6, 3)), sparse.csr_array(np.repeat(R.reshape(6, 1), 3, 1)), {}),
        (ASS, R, {"order": "ASS"}),
        (ASS, np.repeat(R.T[:, :, None], 3, 2), {"order": "ASS"}),
        ([sparse.csr_array(matrix) for matrix in ASS], R, {"order": "ASS"}),
        (SAS.reshape(6, 3)[SHUFFLE], R.ravel()[SHUFFLE], {"pairs": (SHUFFLE // 2, SHUFFLE % 2)}),
        (SAS, np.where([[0, 1], [0, 1], [0, 0]], -np.inf, R), {}),
    ],
)
def test_every_layout_gives_the_forests_values(P, rewards, options):
    solution = tp.solve(tp.MDP.from_arrays(P, rewards, gamma=0.9, **options))
    assert solution.values == pytest.approx([26.244, 29.484, 33.484], abs=1e-6)
    assert solution.policy == {0: 0, 1: 0, 2: 0}


def test_labels_starts_and_terminal_states():
    mdp = tp.MDP.from_arrays(
        SAS, R, 0.9, [0, 0.5, 0.5], terminal=["young"], states=["young", "mid", "old"], actions="wc"
    )
    old = 4 / (1 - 0.81)
    assert tp.solve(mdp).start_value == pytest.approx((old + 0.81 * old) / 2)
    assert tp.solve(mdp).policy == {"mid": "w", "old": "w"}


def test_a_model_does_not_change_with_the_arrays_that_it_came_from():
    P, rewards = sparse.csr_array(SAS.reshape(6, 3)), R.copy()
    mdp = tp.MDP.from_arrays(P, rewards, 0.9)
    P.data[:], P.indices[:], rewards[:] = 7, 1000, 0
    assert tp.solve(mdp).start_value == pytest.approx(26.244)


def test_rounding_as_people_type_it_is_rescaled():
    mdp = tp.MDP.from_arrays(np.full((3, 1, 3), 0.333), np.ones((3, 1)), 0.99)
    assert tp.solve(mdp).start_value == pytest.approx(100, abs=1e-6)


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("P", "rewards", "options", "message"),
    [
        (ASS, R, {}, 'pass order="ASS"'),
        (SAS, R.T, {}, r"R has shape \(2, 3\)"),
        (changed(SAS, (1, 0, 0), -0.1), R, {}, "action 0 in state 1 has a probability of -0.1"),
        (changed(SAS, (2, 1, 1), np.nan), R, {}, "action 1 in state 2 has a probability of nan"),
        (changed(SAS, (1, 1, 0), 0.9), R, {}, "action 1 in state 1 add up to 0.9, not 1"),
        (changed(SAS, (1, 1, 0), 0), R, {}, "action 1 in state 1 add up to 0, not 1"),
        (SAS, changed(R, (2, 0), np.nan), {}, "action 0 in state 2 has a reward of nan"),
        (SAS, changed(R, 1, -np.inf), {}, "state 1 has no action"),
        (
            SAS.reshape(6, 3),
            R.ravel(),
            {"pairs": ([0, 0, 1, 1, 2, 1], [0, 1] * 3)},
            "action 1 in state 1 is given twice",
        ),
        (SAS.reshape(6, 3), R.ravel(), {"pairs": ([0, 0, 1, 1, 2, 3], [0, 1] * 3)}, "states run from 0 to 2"),
        (SAS, R, {"start": [0.5, 0.2, 0.2]}, "start add up to 0.9"),
        ([[1, 2], [3]], R, {}, "regular array"),
        (sparse.csr_array(([1.0], [5], [0, 1]), (1, 1)), [0], {}, "out of range"),
    ],
)
def test_bad_arrays_are_named(P, rewards, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.MDP.from_arrays(P, rewards, 0.9, **options)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (lambda s, a: [(1, s + 1, 0)], "more than 1,000 states"),
        (lambda s, a: [(1, [s], 0)], "action 'go' in state 0 failed with TypeError"),
        (lambda s, a: [(1, s)], r"last outcome was \(1, 0\)"),
        (lambda s, a: [(1, s + 1, 1 / (2 - s))], "state 2 failed with ZeroDivisionError"),
        (lambda s, a: [(0.5, s, 0)], "add up to 0.5"),
    ],
)
def test_bad_functions_are_named(outcomes, message):
    with pytest.raises(tp.InputError, match=message):
        tp.MDP.from_function(0, ["go"], outcomes, max_states=1000)


@pytest.mark.parametrize("terminal", [[2], np.array([False, False, True])])
def test_terminal_states_by_name_or_by_flag(terminal):
    mdp = tp.MDP.from_arrays(np.eye(3)[[1, 2, 2], None], np.ones((3, 1)), 0.9, terminal=terminal)
    assert tp.solve(mdp).values == pytest.approx([1.9, 1, 0])


@pytest.mark.parametrize("problem", ["dyna-maze", "gambler", "car-rental"])
def test_a_policy_in_every_form_earns_the_same(problem, tmp_path):
    solution = tp.solve(problem, tol=1e-9)
    one_by_one = {state: solution.policy[state] for state in solution.policy}
    assert solution.policy.to_dict() == one_by_one and list(solution.policy.values()) == list(one_by_one.values())
    assert dict(solution.q.items()) == {state: solution.q[state] for state in solution.q}
    solution.save(tmp_path)
    mixed = {state: {action: 1} for state, action in one_by_one.items()}
    for policy in solution, one_by_one, mixed, tmp_path / "policy.csv":
        assert tp.evaluate(problem, policy).start_value == pytest.approx(solution.start_value)


def test_a_solution_serves_as_a_heuristic():
    found = tp.solve("forest", "lrtdp", heuristic=tp.solve("forest", tol=0.1))
    assert found.start_value == pytest.approx(26.244)


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_horizon_far_past_where_values_settle(gamma):
    coin = tp.MDP.from_function(0, ["toss"], lambda s, a: [(0.5, 0, 1, False), (0.5, 0, 1, True)], gamma)
    solution = tp.solve(coin, horizon=10**7)
    assert abs(solution.start_value - 1 / (1 - gamma / 2)) <= solution.error_bound < 1e-6
    assert solution.updates < 200 and solution.policy_at(5) == {0: "toss"}


@pytest.mark.parametrize(
    "call",
    [
        lambda: tp.maze(["S.", ".G"]),
        lambda: tp.maze("SG").then(5, "dyna-maze"),
        lambda: tp.load("blocking-maze").at(np.nan),
        lambda: tp.load("forest", gamma=np.ones(2)),
        lambda: tp.solve("forest", ["auto"]),
        lambda: tp.solve("forest", "rtdp", heuristic=[[1], [2, 3]]),
        lambda: tp.solve(tp.ImplicitMDP({}, [0], max, max_reward=1), "lrtdp"),
        lambda: tp.evaluate("forest", [[1], [2, 3]]),
        lambda: tp.decide("forest", action_mask=[[1], [2, 3]]),
        lambda: tp.compare("forest", vary="alpha=0.1"),
        lambda: tp.compare("forest", executor=4),
        lambda: tp.compare("forest", {1: "dyna-q", "1": "auto"}),
        lambda: tp.DynaQ().start(states=[], actions=2),
        lambda: tp.DynaQPlus(bonus=[1]),
        lambda: tp.reproduce(8.2),
    ],
)
def test_a_bad_argument_is_an_input_error(call):
    with pytest.raises(tp.InputError):
        call()


def test_arrays_with_a_mark_of_byte_order_are_read():
    P = np.full((2, 1, 2), 0.5, np.dtype(float).newbyteorder("<"))  # as h5py gives them
    with tp.jit("never"):
        assert tp.solve(tp.MDP.from_arrays(P, [1, 1], 0.5)).start_value == pytest.approx(2)
