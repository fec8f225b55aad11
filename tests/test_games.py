"""Games: proofs, turns, several players, chance, priors, threads and OpenSpiel."""

import functools
import random
import sys

import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tabplan as tp

RESULTS = {1: "win", 0: "draw", -1: "loss"}


@functools.cache
def outcome(board):
    """Of perfect tic-tac-toe, for the mover: the result of each move, and after how many more it comes."""
    game, found = tp.load("tic-tac-toe"), {}
    for move in game.actions(board):
        after, reward, ended = game.step(board, move, None)
        result, moves = (-reward, -1) if ended else max(outcome(after).values(), key=merit)
        found[move] = -result, moves + 1
    return found


def merit(result_and_moves):
    result, moves = result_and_moves
    return result, -result * moves


def played(name, seed, moves):
    game, rng = tp.load(name), random.Random(seed)
    state = game.start
    for _ in range(moves):
        after, _, ended = game.step(state, rng.choice(game.actions(state)), None)
        state = state if ended else after
    return state


@given(st.integers(0, 10**6), st.integers(2, 7), st.sampled_from([1, 2]))
def test_the_quickest_win_and_the_slowest_loss(seed, moves, threads):
    board = played("tic-tac-toe", seed, moves)
    decision = tp.decide("tic-tac-toe", tp.MCTS(threads=threads), state=board, simulations=6000, seed=seed)
    best = max(outcome(board).values(), key=merit)
    assert merit(outcome(board)[decision.action]) == merit(best)
    assert decision.proven == RESULTS[best[0]] and decision.values[decision.action] == best[0]


@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(1, 300))
def test_a_proof_is_never_wrong(seed, moves, simulations):
    board = played("tic-tac-toe", seed, moves)
    decision = tp.decide("tic-tac-toe", state=board, simulations=simulations + 1, seed=seed)
    assert all(RESULTS[outcome(board)[move][0]] == proof for move, proof in decision.proofs.items())
    assert decision.proven in (None, RESULTS[max(outcome(board).values())[0]])


@pytest.mark.parametrize("name", ["tic-tac-toe", "connect-four"])
def test_decisive_moves_are_wins_or_else_blocks(name):
    game = tp.load(name)
    board = game.step.__self__
    for seed in range(300):
        bits = board.bits(played(name, seed, seed % 36))
        passed = board.rules.join(*board.rules.sides(bits)[::-1])
        wins, blocks = ([m for m in board.moves(bits) if board.rules.play(each, m)[1]] for each in (bits, passed))
        assert board.rules.decisive_moves(bits) == sum(1 << move for move in wins or blocks)


def random_game(seed, players, is_by_player, has_chance=False):
    """A small game of layers, in which anyone may move next. Also its action values, by backward induction."""
    rng = np.random.default_rng(seed)
    turn, onward = rng.integers(players, size=15), rng.integers(3, size=(15, 3, 2))
    rewards = rng.normal(size=(15, 3, players))
    onward[..., 1] = onward[..., 1 if has_chance else 0]

    def step(state, action, rng):
        after = state // 3 * 3 + 3 + onward[state, action, int(has_chance and rng.random() < 0.25)]
        return after, rewards[state, action] if is_by_player else rewards[state, action, 0], after >= 15

    @functools.cache
    def values(state):
        each = rewards[state] if is_by_player else rewards[state, :, :1] * np.where(np.arange(2) == turn[state], 1, -1)
        later = np.array([[best(state // 3 * 3 + 3 + k) for k in pair] for pair in onward[state]])
        return each + 0.75 * later[:, 0] + 0.25 * later[:, 1]

    def best(state):
        return values(state)[values(state)[:, turn[state]].argmax()] if state < 15 else np.zeros(players)

    game = tp.Simulator(step, range(3), 1, start=0, players=players, turn=lambda state: turn[state])
    return game, dict(enumerate(values(0)[:, turn[0]])), best(0)[turn[0]] - np.delete(best(0), turn[0]).max()


@given(st.integers(0, 10**6), st.sampled_from([(2, False), (2, True), (3, True), (5, True)]))
def test_any_turns_and_any_number_of_players(seed, kind):
    game, exact, lead = random_game(seed, *kind)
    decision, best = tp.decide(game, simulations=1500, seed=seed), max(exact, key=exact.get)
    assert decision.action == best and decision.proven in (None, RESULTS[np.sign(lead)], "win")
    assert tp.decide(game, tp.HeuristicSearch(depth=5, samples=1)).values == pytest.approx(exact)


@pytest.mark.parametrize("kind", [(2, False), (3, True)])
def test_chance_in_a_game(kind):
    """Where another player is nearly indifferent, ours is slow to settle, so it is the median error that is small."""
    errors = []
    for seed in range(5):
        game, exact, _ = random_game(seed, *kind, has_chance=True)
        decision = tp.decide(game, simulations=20_000)
        assert decision.proven is None and decision.action == max(exact, key=exact.get)
        errors.append(max(abs(decision.values[action] - exact[action]) for action in exact))
    assert np.median(errors) < 0.03


def test_a_compiled_game_gives_the_same():
    def step(state, take, rng):
        left, player = state[0] - take, state[1]
        won = left <= 0
        return (left, (player + take) % 3), (won * (player == 0), 1.0 * won * (player == 1), won * (player == 2)), won

    plain, compiled = (
        tp.decide(tp.Simulator(each, [1, 2, 3], 1, players=3, turn=lambda s: s[1]), state=(11, 1), simulations=900)
        for each in (step, numba.njit(step))
    )
    assert plain.values == compiled.values and plain.visits == compiled.visits
    assert (plain.proven, plain.action) == ("win", 3)  # taking three keeps the turn


@pytest.mark.parametrize("planner", [tp.MCTS(), tp.MCTS(method="uct"), tp.Rollout(), tp.HeuristicSearch(samples=1)])
def test_players_in_rotation(planner):
    """Each of three takes 1, or gives the next 5. The last also gets what the first took."""

    def step(taken, action, rng):
        rewards = np.roll([1, 0, 0] if action == "take" else [0, 5, 0], len(taken))
        return (*taken, action), rewards, len(taken) == 2

    game = tp.Simulator(step, ["take", "give"], 1, start=(), players=3)
    assert tp.decide(game, planner, simulations=500).action == "take"
    assert list(tp.Controller(game, planner, simulations=500).play()) == [1]
    with pytest.raises(tp.InputError, match="Give the Simulator turn="):
        tp.decide(game, planner, state=("take",))


def test_a_step_that_draws_from_elsewhere_gets_no_proof():
    dice = random.Random(1)
    bet = tp.Simulator(lambda s, a, rng: (s, (1 if dice.random() < 0.9 else -30) * a, True), [0, 1], 1, players=2)
    decisions = [tp.decide(bet, state=0, simulations=1000, seed=seed) for seed in range(10)]
    assert {(decision.action, decision.proven) for decision in decisions} == {(0, None)}


@given(st.integers(0, 10**6), st.booleans())
@example(6, True)  # a small win is proved, and a larger one is not
@example(276, True)  # an action is proved worse while its value is too high
@example(1051, True)
@example(1454, False)  # no two paths meet
def test_games_with_loops(seed, is_declared):
    """Any move may lead anywhere, itself included. Value iteration gives the mover's values."""
    rng = np.random.default_rng(seed)
    turn, onward, rewards = rng.integers(2, size=7), rng.integers(7, size=(5, 3)), rng.integers(-2, 3, size=(5, 3))
    values, signs = np.zeros(7), np.where(turn[onward] == turn[:5, None], 1, -1)
    for _ in range(200):
        values[:5] = (q := rewards + 0.8 * signs * values[onward]).max(1)

    def step(state, action, rng):
        return onward[state, action], rewards[state, action], onward[state, action] >= 5

    game = tp.Simulator(step, range(3), 0.8, players=2, turn=lambda state: turn[state], deterministic=is_declared)
    for simulations in 600, 20_000:  # about one game in 700 needs the second
        decision = tp.decide(game, state=0, simulations=simulations, seed=seed)
        assert all(RESULTS[np.sign(q[0, action].round(6))] == proof for action, proof in decision.proofs.items())
        if q[0, decision.action] > values[0] - 0.01:
            break
    assert q[0, decision.action] == pytest.approx(values[0], abs=0.01)


def test_a_larger_win_goes_before_a_quicker_one():
    def step(state, action, rng):
        return (state + 1, 0, False) if action == "wait" else (state, 1 + (state == 2), True)

    game = tp.Simulator(step, lambda s: [["win", "wait"], ["wait"], ["win"]][s], 1, start=0, players=2)
    assert tp.decide(game, simulations=50).action == "wait"


@pytest.mark.parametrize(
    ("reward", "options", "message"),
    [
        (1, {"players": 3}, "a number for each of the 3 players"),
        ((1, 2, 3), {"players": 2}, "a number for each of the 2 players"),
        ((1, np.nan), {"players": 2}, "not finite"),
        (0, {"players": 2, "turn": lambda state: -1}, "turn gave -1 in state 0. Players count from 0 to 1"),
        (0, {"turn": lambda state: 0}, "Say how many play it"),
    ],
)
def test_a_bad_game_is_named(reward, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.decide(tp.Simulator(lambda s, a, rng: (s, reward, True), [0], start=0, **options))


def test_leaf_values_for_each_player():
    game = tp.Simulator(lambda s, a, rng: (a, 0, False), [1, 2], 1, start=0, players=3)
    for kind in tp.MCTS, tp.HeuristicSearch:
        assert tp.decide(game, kind(leaf=lambda s: [s, -s, 9], horizon=1), simulations=99).values == {1: 1, 2: 2}
    with pytest.raises(tp.InputError, match="not a number for each of the 3 players"):
        tp.decide(game, tp.MCTS(leaf=lambda state: 1))


def combination_lock():
    def step(digits, digit, rng):
        return (after := (*digits, digit)), float(after == (7,) * 6), len(after) == 6

    return tp.Simulator(step, range(3, 11), 1, start=())


@pytest.mark.parametrize(
    "advice", [{7: 0.6, 3: 0.4}, [2, 0, 0, 0, 3, 0, 0, 0], np.eye(12)[7] + 0.1, np.eye(12)[None, 7] + 0.1]
)
def test_a_prior_leads_the_search(advice):
    assert max(tp.decide(combination_lock(), simulations=300).values.values()) == 0
    decision = tp.decide(combination_lock(), tp.MCTS(prior=lambda state: advice), simulations=300)
    assert decision.action == 7 and decision.values[7] > 0.8


def test_a_bad_prior_is_overruled_or_named():
    assert tp.decide("tic-tac-toe", tp.MCTS(prior=lambda s: np.eye(9)[8]), state="0314", simulations=3000).action == 2
    for advice in [1, 2], [-1] * 8, "left", None:
        with pytest.raises(tp.InputError, match=r"the prior of state \(\) is"):
            tp.decide(combination_lock(), tp.MCTS(prior=lambda state, advice=advice: advice))


def test_threads_share_the_simulations_and_change_with_nothing_but_the_seed():
    step = numba.njit(lambda s, a, rng: (s + a + rng.normal(), -abs(s), False))
    for problem in "connect-four", "dyna-maze", tp.Simulator(step, [-1, 1], 0.8, start=2.0):
        with tp.jit("always"):
            first, again = (tp.decide(problem, tp.MCTS(threads=3), simulations=2000) for _ in range(2))
        assert first.simulations == 2000 and (first.values, first.visits) == (again.values, again.visits)
    assert first.action == -1
    plain = tp.Simulator(step.py_func, [-1, 1], 0.8, start=2.0)
    assert tp.decide(plain, tp.MCTS(threads=2), simulations=50).values == tp.decide(plain, simulations=50).values


def test_a_failing_thread_stops_the_others():
    step = numba.njit(lambda s, a, rng: (s + rng.random(), 1 / int(rng.random() > 1e-5), False))
    with pytest.raises(tp.InputError, match="ZeroDivisionError"):
        tp.decide(tp.Simulator(step, [0], start=0.0), tp.MCTS(threads=2), simulations=10**12)


@pytest.fixture
def pyspiel():
    return pytest.importorskip("pyspiel", reason="OpenSpiel is an optional extra")


def test_openspiel_agrees_with_the_built_in_game(pyspiel):
    state = pyspiel.load_game("tic_tac_toe").new_initial_state()
    for move in 0, 1:
        state.apply_action(move)
    for given_state in state, [0, 1], "0,1", "x(0,0) o(0,1)":
        decision = tp.decide("spiel:tic-tac-toe", state=given_state, simulations=2000)
        assert decision.proven == "win" and outcome("XO./.../...")[decision.action] == (1, 4)
    assert state.history() == [0, 1]


@pytest.mark.parametrize(
    "name", ["pig(players=3,winscore=12)", "mancala", "dots_and_boxes", "catch", "2048", "backgammon", "nim"]
)
def test_openspiel_games_with_chance_extra_moves_and_any_number_of_players(pyspiel, name):
    game, rng = pyspiel.load_game(name), random.Random(0)
    state, player = game.new_initial_state(), tp.Controller(f"spiel:{name}", tp.MCTS(horizon=30), simulations=20)
    while not state.is_terminal() and state.move_number() < 14:
        action = rng.choice(state.legal_actions()) if state.is_chance_node() else player(state)
        assert action in state.legal_actions()
        state.apply_action(action)


def test_openspiel_is_played_well(pyspiel, cli):
    assert set(tp.Controller("spiel:catch", simulations=200).play(5)) == {1}
    assert cli("decide", "spiel:nim", "--set", "pile_sizes=1;2;2", "--json")["proven"] == "win"


@pytest.mark.parametrize(
    ("name", "state", "message"),
    [
        ("kuhn_poker", None, "hides information"),
        ("matrix_rps", None, "move at the same time"),
        ("brakethrough", None, "Did you mean 'breakthrough'"),
        ("go(size=3)", None, "cannot make"),
        ("tic_tac_toe", "4,4", r"no move '4' after \[4\]"),
        ("pig", [0], "chance moves next"),
    ],
)
def test_what_openspiel_cannot_give_is_refused_in_words(pyspiel, name, state, message):
    with pytest.raises(tp.InputError, match=message):
        tp.decide(f"spiel:{name}", state=state)


def test_without_openspiel(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    with pytest.raises(tp.InputError, match="pip install open_spiel"):
        tp.load("spiel:chess")
