"""Kernels as plain Python and as machine code: the same results, and compiling only where it pays."""

import json
import math
import os
import signal
import subprocess
import sys
import time
import traceback
from typing import NamedTuple

import numpy as np
import pytest
from helpers import ROOT, from_dict, posix_only, random_outcomes
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan as tp
from tabplan.runtime.user_methods import is_same_either_way


def both_ways(job):
    with tp.jit("never"):
        interpreted = job()
    with tp.jit("always"):
        np.testing.assert_equal(interpreted, job())


def learned(problem, agent, **options):
    run = tp.learn(problem, agent, **options)
    return run.q.by_pair, run.policy.pairs, run.total_reward, run.planning_updates


AGENTS = [
    tp.Auto(),
    tp.DynaQ(),
    tp.DynaQPlus(acting="softmax", search="states"),
    tp.PrioritizedSweeping(model="last"),
    tp.Dyna(model="known", search="trajectories"),
]


@pytest.mark.parametrize("agent", AGENTS, ids=repr)
@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([2, 12]), st.sampled_from([1, 10]), st.sampled_from([0.9, 0.5]))
def test_learning_is_the_same_either_way(agent, seed, actions, outcomes, gamma):
    mdp = from_dict(random_outcomes(seed, 8, actions, outcomes), gamma)
    both_ways(lambda: learned(mdp, agent, steps=300, seed=seed))


@pytest.mark.parametrize("method", ["auto", "value-iteration", "policy-iteration", "prioritized-sweeping", "lrtdp"])
@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([0.9, 1.0]))
def test_solving_is_the_same_either_way(method, seed, gamma):
    outcomes = random_outcomes(seed, 10)
    costs = {
        s: {a: [(p, n, -abs(r), e) for p, n, r, e in rows] for a, rows in row.items()} for s, row in outcomes.items()
    }

    def solved():
        solution = tp.solve(from_dict(costs, gamma), method, max_updates=20_000)
        return solution.values, solution.policy.pairs, solution.error_bound, solution.updates

    both_ways(solved)


@pytest.mark.parametrize("planner", ["mcts", "rollout", "heuristic-search"])
@pytest.mark.parametrize("problem", ["connect-four", "gym:FrozenLake-v1", "python"])
def test_deciding_is_the_same_either_way(planner, problem):
    if problem == "python":
        problem = tp.Simulator(lambda x, a, rng: (x + a + rng.normal(), -abs(x), False), [-1, 1], 0.7, start=2.0)
    both_ways(lambda: [(d.values, d.visits, d.depth) for d in [tp.decide(problem, planner, simulations=500)]])


@tp.part
class Ucb(NamedTuple):
    """It divides by 0, takes the logarithm of 0, goes below 0 with an unsigned index, and takes powers."""

    weight: float

    def act(self, agent, state, rng):
        begin, chosen, best = agent.values.first_pair[state], agent.values.first_pair[state], -np.inf
        for pair in range(begin, agent.values.first_pair[state + 1]):
            bonus = math.sqrt(math.log(agent.seen.steps()) / agent.seen.visits[pair]) + np.exp(begin - 1) ** -3
            bonus /= 1 + agent.seen.steps() % agent.seen.visits[pair]
            score = agent.values.q[pair] ** 3 + self.weight * bonus + (bonus > 1) + (bonus > 2)
            if score > best:
                chosen, best = pair, score
        return chosen


@tp.part
class Mean(NamedTuple):
    def backup(self, agent, pair, rng):
        return agent.model.expected(pair, agent.gamma, agent.values.best) - 0.1 * np.mean(agent.values.q)


def test_a_part_computes_in_python_as_it_does_when_compiled():
    both_ways(lambda: learned("riverswim", tp.Dyna(acting=Ucb(0.3)), steps=500))


def test_a_part_that_could_round_differently_is_never_interpreted_unasked():
    with tp.jit("auto"):
        unasked = learned("inventory", tp.Dyna(update=Mean()), steps=100)
    with tp.jit("always"):
        np.testing.assert_equal(unasked, learned("inventory", tp.Dyna(update=Mean()), steps=100))


@pytest.mark.parametrize("when", ["auto", "never"])
def test_a_part_can_print_stop_and_fail_like_any_python(when, capsys, monkeypatch):
    @tp.part
    class Chatty(NamedTuple):
        def choose(self, agent, rng):
            step = agent.seen.steps()
            print(f"step {step:02}")
            breakpoint()
            if step == 2:
                raise KeyError("mine")
            return tp.NONE

    seen = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: seen.append(sys._getframe(1).f_locals["step"]))
    with tp.jit(when), pytest.raises(KeyError, match="mine") as caught:
        tp.learn("forest", tp.Dyna(search=Chatty()), steps=5)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.line) == (__file__, 'raise KeyError("mine")')
    assert seen == [1, 2] and capsys.readouterr().out == "step 01\nstep 02\n"


def test_a_slip_in_an_interpreted_part_names_its_line():
    @tp.part
    class Misspelt(NamedTuple):
        def choose(self, agent, rng):
            return agent.seen.recal(0)

    with tp.jit("auto"), pytest.raises(tp.InputError, match=r"interpreting.py, line \d+: .*no field or method 'recal'"):
        tp.learn("forest", tp.Dyna(search=Misspelt()), steps=5)
    with tp.jit("never"), pytest.raises(AttributeError):
        tp.learn("forest", tp.Dyna(search=Misspelt()), steps=5)


def test_ctrl_c_never_leaves_an_interpreted_step_half_done():
    @tp.part
    class Interrupting(NamedTuple):
        def act(self, agent, state, rng):
            return agent.values.first_pair[state]

        def observed(self, agent, pair):
            if agent.seen.steps() == 3:
                signal.raise_signal(signal.SIGINT)

    with tp.jit("never"), pytest.warns(UserWarning, match="interrupted"):
        run = tp.learn(tp.MDP.from_arrays([[[1.0]]], [[1.0]]), tp.Dyna(acting=Interrupting()), steps=10**6)
    assert run.interrupted and run.total_reward == run.real_steps >= 3


def environment(cache, **more):
    return os.environ | {"NUMBA_CACHE_DIR": str(cache), "TABPLAN_JIT": "auto", "NUMBA_DISABLE_JIT": "0"} | more


def in_process(code, cache, **more):
    """What `code` leaves in `found`, in a new process."""
    script = f"import json, sys\nimport tabplan as tp\n{code}\nprint(json.dumps(found))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment(cache, **more), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def kernels_in(cache):
    return sorted(file.name.rpartition("_")[0] for file in cache.rglob("*.nbc"))


def test_small_first_jobs_compile_nothing(tmp_path):
    jobs = "tp.learn('dyna-maze', 'dyna-q', steps=2000).policy_value, tp.solve('gambler')\n"
    jobs += "tp.decide('tic-tac-toe', simulations=1000)"
    assert in_process(f"{jobs}\nfound = 'numba' in sys.modules", tmp_path) is False


def test_a_search_that_is_compiled_midway_has_the_same_result(tmp_path):
    found = in_process("found = tp.decide('connect-four', 'rollout', simulations=200_000).values", tmp_path)
    assert kernels_in(tmp_path) == ["rollout__roll"]
    with tp.jit("always"):
        assert list(found.values()) == list(tp.decide("connect-four", "rollout", simulations=200_000).values.values())


def test_nothing_compiles_inside_a_deadline(tmp_path):
    hurried = "for _ in range(30): tp.decide('connect-four', 'rollout', seconds=0.1)\nfound = 'numba' in sys.modules"
    assert in_process(hurried, tmp_path) is False


@pytest.mark.parametrize(
    "call", ["decide('forest', 'rollout', simulations=1)", "Controller('forest', 'rollout', seconds=0.1)"]
)
def test_the_ways_to_compile_ahead_of_a_deadline(call, tmp_path):
    later = (
        "import warnings; warnings.simplefilter('error'); found = tp.decide('forest', 'rollout', seconds=0.05).action"
    )
    assert in_process(f"tp.{call}\n{later}", tmp_path) in ("wait", "cut")
    assert "rollout__roll" in kernels_in(tmp_path)


def test_a_job_that_is_run_again_and_again_gets_compiled(tmp_path):
    for _ in range(30):
        in_process("found = tp.decide('connect-four', 'rollout', simulations=5000).action", tmp_path)
        if kernels_in(tmp_path):
            break
    assert kernels_in(tmp_path) == ["rollout__roll"]


def test_a_damaged_cache_is_rebuilt(tmp_path):
    job = "found = tp.decide('tic-tac-toe', 'rollout', simulations=99).values"
    expected = in_process(job, tmp_path, TABPLAN_JIT="always")
    (file,) = tmp_path.rglob("*.nbc")
    whole = file.read_bytes()
    for damaged in whole[: len(whole) // 2], whole[:900] + bytes(500) + whole[1400:]:
        file.write_bytes(damaged)
        assert in_process(job, tmp_path, TABPLAN_JIT="always") == expected
        assert file.read_bytes() != damaged
    file.write_bytes(b"")
    in_process("for _ in range(9): found = tp.decide('tic-tac-toe', 'rollout', seconds=0.1).action", tmp_path)
    assert file.read_bytes() == b""  # not inside a deadline
    assert in_process(job, file, TABPLAN_JIT="always") == expected  # a folder that cannot be made


def test_numba_disable_jit(tmp_path):
    code = f"""
import numba, runpy
step = numba.njit(lambda x, a, rng: (x + a, -abs(x + a), False))
agent = runpy.run_path({str(ROOT / "examples" / "small_backups.py")!r})["agent"]
found = [
    tp.decide(tp.Simulator(step, [-1, 1], 0.5), state=3, simulations=1).simulations,
    tp.learn("dyna-maze", agent, steps=2000).values.max(),
    tp.compare("forest", "dyna-q", runs=2, steps=20, workers=1).failures,
]"""
    assert in_process(code, tmp_path, NUMBA_DISABLE_JIT="1", TABPLAN_JIT="always") == [1, 1, []]
    assert kernels_in(tmp_path) == []


@posix_only
def test_compiling_shows_progress_and_hears_ctrl_c(tmp_path):
    terminal, device = os.openpty()
    command = [sys.executable, "-m", "tabplan", "learn", "dyna-maze", "--steps", "1e12"]
    with subprocess.Popen(command, env=environment(tmp_path, TERM="xterm"), stdout=device, stderr=device) as process:
        os.close(device)
        try:
            shown, deadline = b"", time.monotonic() + 120
            while b"Compiling" not in shown and time.monotonic() < deadline:
                shown += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 130
        finally:
            process.kill()
            os.close(terminal)
    assert b"Compiling" in shown and "loop_run" not in kernels_in(tmp_path)


SINGLES = np.float32([0.1, 0.7])


@tp.part
class Styles(NamedTuple):
    """Each style is one that Python, left to itself, computes in another way than compiled code."""

    style: int
    rows: np.ndarray
    state: np.ndarray

    def backup(self, agent, pair, rng):
        row, states = self.rows[pair % 2], agent.values.pair_state
        if self.style == 0:
            row[0] += 1
            row /= 3
        elif self.style == 1:
            row[0] = abs(states[0] - states[pair]) + abs(rng.below(5) - rng.below(5)) - -states[pair]
        elif self.style == 2:
            row[0] = max(agent.seen.visits[pair], 1) ** -1
        elif self.style == 3:
            self.state[0] = mixed = self.state[0] * 1103515245 + 12345
            row[0] = mixed % 1000
        return self.__shrunk(row[0]) + 0.5 * agent.values.q[pair]

    def __shrunk(self, number):
        return number / 7


@pytest.mark.parametrize("style", range(4))
def test_styles_of_arithmetic_are_the_same_either_way(style):
    part = Styles(style, np.zeros((2, 2)), np.ones(1, np.int64))
    assert is_same_either_way(part)
    both_ways(lambda: learned("riverswim", tp.Dyna(update=part), steps=60))


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("round(agent.gamma, 2)", 0),
        ("SINGLES[0] * SINGLES[1]", 0),
        ("self.field[0][0]", (SINGLES, SINGLES)),
        ("np.sqrt(self.field[0])", np.int16([2])),
        ("1 / agent.seen.visits[0]", 0),
    ],
)
def test_what_cannot_be_made_the_same_is_told_apart(line, field):
    def made(line):
        names = globals().copy()
        exec(
            f"@tp.part\nclass Mine(NamedTuple):\n field: object\n def backup(self, agent, pair, rng): return {line}",
            names,
        )
        return names["Mine"]

    assert is_same_either_way(made("agent.gamma * 2")(0)) and not is_same_either_way(made(line)(field))


def test_records_and_compiled_helpers_can_be_debugged_too():
    import numba

    helper = numba.njit(lambda values, pair: values.q[pair] + 1)

    @tp.part
    class Tally(NamedTuple):
        records: np.ndarray

        def backup(self, agent, pair, rng):
            self.records[pair].size += 2
            return helper(agent.values, pair) + self.records[pair]["size"]

    agent = tp.Dyna(update=lambda space: Tally(np.zeros(space.pairs, [("size", np.int64)])))
    both_ways(lambda: learned("forest", agent, steps=20))
