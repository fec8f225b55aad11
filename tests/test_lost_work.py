"""Nothing is lost, and nothing hangs: other people's files, full disks, signals, and a lost scheduler."""

import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import ROOT, posix_only, tabplan, wait_for
from scipy.sparse import linalg
from threadpoolctl import threadpool_info, threadpool_limits

import tabplan as tp


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_an_agent_replaces_only_an_agent(cli, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    np.savez(tmp_path / "data.npz", header=[1])
    before = contents(tmp_path)
    for name in before:
        assert "not a saved agent" in cli("learn", "forest", "--steps", 1e12, "--save", tmp_path / name, status=2)
        with pytest.raises(tp.InputError, match="not a saved agent"):
            tp.DynaQ().start("forest").save(tmp_path / name)
        with pytest.raises(tp.InputError, match="not an animation"):
            tp.animate("dyna-maze", tmp_path / name)
    assert contents(tmp_path) == before
    (tmp_path / "agent").touch()
    for steps in 5, 7:
        cli("learn", "forest", "--steps", steps, "--save", tmp_path / "agent")
        tp.animate("dyna-maze", tmp_path / "maze.gif", frames=2)
    assert tp.load_agent(tmp_path / "agent").real_steps == 7


def test_a_folder_holds_one_job_beside_the_users_files(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "tree.png").write_text("also mine")
    cli("learn", "forest", "--steps", 50, "--out", tmp_path, "--save", tmp_path / "agent")
    (tmp_path / "learning_curve.csv").write_text("edited, and so mine")
    cli("solve", "forest", "--horizon", 2, "--out", tmp_path)
    cli("solve", "gambler", "--out", tmp_path, "--format", "parquet")
    mine = {"notes.txt", "tree.png", "agent", "learning_curve.csv", ".tabplan.json"}
    assert set(contents(tmp_path)) == mine | {"policy.parquet", "values.parquet", "action_values.parquet", "policy.png"}
    cli("evaluate", "gambler", tmp_path / "policy.parquet", "--out", tmp_path)
    assert set(contents(tmp_path)) == mine | {"policy.parquet", "values.csv", "action_values.csv", "policy.png"}


@pytest.mark.parametrize("text", ["state,action\n0,wait\n", "state,action,value\n0,wait,1\n"])
def test_a_file_of_the_users_is_refused_before_the_work(cli, tmp_path, text):
    (tmp_path / "policy.csv").write_text(text)
    assert "policy.csv: the file there is not" in cli("learn", "forest", "--steps", 1e12, "--out", tmp_path, status=2)
    with pytest.raises(tp.InputError, match="policy.csv"):
        tp.solve("forest").save(tmp_path)
    assert contents(tmp_path).keys() == {"policy.csv"} and (tmp_path / "policy.csv").read_text() == text


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_results_are_known_without_their_record(cli, tmp_path, format):
    log = {"state": [0, 0], "action": [0, 1], "reward": [1, 2], "next_state": [0, 0]}
    for result in tp.learn("forest", steps=9), tp.fit(log), tp.solve("forest", horizon=2), tp.decide("forest"):
        files = result.save(tmp_path, format)
        (tmp_path / ".tabplan.json").unlink()
        assert sorted(tmp_path.iterdir()) == files


def test_the_runs_of_a_comparison_are_never_mixed_with_other_results(cli, tmp_path):
    shutil.copytree(ROOT / "tests" / "formats" / "comparison-1", tmp_path / "runs")
    assert "holds the runs of a comparison" in cli("solve", "forest", "--out", tmp_path / "runs", status=2)


@pytest.mark.parametrize(
    "fault", [PermissionError(errno.EACCES, "locked"), OSError(errno.ENOSPC, "full"), KeyboardInterrupt()]
)
def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, fault):
    tp.decide("forest").save(tmp_path)
    before, replace, result = contents(tmp_path), Path.replace, tp.decide("forest", "rollout")
    for failing in range(6):  # three files step aside, and three move in
        moves = iter(range(100))

        def move(source, target, failing=failing, moves=moves):
            if next(moves) == failing:
                raise fault
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", move)
        with pytest.raises((tp.InputError, KeyboardInterrupt)):
            result.save(tmp_path, "parquet")
        assert contents(tmp_path) == before


@posix_only
def test_a_disk_that_fills_leaves_the_old_results(tmp_path):
    import resource

    tp.solve("forest").save(tmp_path)
    before = contents(tmp_path)
    done = tabplan(
        "solve",
        "forest",
        "--set",
        "states=50000",
        "--out",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert done.returncode == 2 and "cannot write" in done.stderr and contents(tmp_path) == before


@posix_only
def test_permissions_are_the_users(tmp_path, monkeypatch):
    modes, fsync = set(), os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda file: fsync(file) or modes.update(p.stat().st_mode for p in tmp_path.glob("a/.w*"))
    )
    tp.solve("forest").save(tmp_path / "a")
    assert modes == {(tmp_path / "a").stat().st_mode}
    (tmp_path / "a" / "policy.csv").chmod(0o600)
    tp.solve("gambler").save(tmp_path / "a")
    assert stat.S_IMODE((tmp_path / "a" / "policy.csv").stat().st_mode) == 0o600


LOUD = """
import gymnasium, pathlib

class Loud(gymnasium.Wrapper):
    def reset(self, **options):
        pathlib.Path(__file__).with_name("begun").touch()
        return super().reset(**options)

env = Loud(gymnasium.make("FrozenLake-v1"))
"""


@posix_only
@pytest.mark.parametrize("interface", ["command", "python"])
def test_sigterm_saves(tmp_path, interface):
    (tmp_path / "loud.py").write_text(LOUD)
    script = "import tabplan as tp\nfor _ in 'ab': tp.learn('loud.py:env', 'dyna-q', steps=1e12).agent.save('agent')"
    command = ["-m", "tabplan", "learn", "loud.py:env", "--agent", "dyna-q", "--steps", "1e12", "--save", "agent"]
    arguments = command if interface == "command" else ["-c", script]
    with subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_for((tmp_path / "begun").exists)
        for _ in "ab":  # as `timeout` does
            time.sleep(0.05)
            process.terminate()
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode in (130, 143, -signal.SIGTERM) and tp.load_agent(tmp_path / "agent").real_steps > 0


def test_a_job_leaves_the_signal_handlers_as_they_were():
    before = signal.getsignal(signal.SIGTERM)
    tp.learn("forest", steps=1)
    assert signal.getsignal(signal.SIGTERM) is before


@posix_only
@pytest.mark.parametrize("blow", ["terminate", "kill"])
def test_no_worker_is_left_behind(tmp_path, blow):
    command = "compare dyna-maze --agent dyna-q --runs 1e6 --workers 3 --out runs"
    with psutil.Popen([sys.executable, "-m", "tabplan", *command.split()], cwd=tmp_path) as process:
        wait_for(lambda: len(process.children()) >= 3 and any(tmp_path.glob("runs/runs/*.parquet")))
        children = process.children(recursive=True)
        getattr(process, blow)()
        assert process.wait(60) == (130 if blow == "terminate" else -signal.SIGKILL)
    alive = psutil.wait_procs(children, 15)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("blow", ["kill", pytest.param("suspend", marks=posix_only)])
def test_a_lost_scheduler_is_an_error_and_the_job_resumes(tmp_path, blow):
    def dask(program, *arguments):
        where = ["--scheduler-file", tmp_path / "scheduler.json", "--host=127.0.0.1", "--no-dashboard"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *where, "--dashboard-address=127.0.0.1:0"]
        return psutil.Popen([*command, *arguments], stderr=subprocess.DEVNULL)

    def strike(done):
        if not struck:
            struck.append(time.monotonic())
            getattr(scheduler, blow)()

    job, struck = {"agents": "dyna-q", "runs": 300, "steps": 3000}, []
    scheduler, worker = dask("scheduler", "--port=0"), dask("worker", "--nthreads=1", "--no-nanny")
    try:
        wait_for(lambda: (tmp_path / "scheduler.json").exists() and "}" in (tmp_path / "scheduler.json").read_text())
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        with pytest.raises(tp.InputError, match="scheduler.*lost.*the same job resumes"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*no workers yet")
            tp.compare("dyna-maze", cluster=address, out=tmp_path / "runs", progress=strike, **job)
        assert time.monotonic() - struck[0] < 60
    finally:
        for process in scheduler, worker:
            if process.poll() is None:
                process.kill()
            process.wait()
    resumed = tp.compare("dyna-maze", out=tmp_path / "runs", workers=1, **job)
    assert resumed.results == tp.compare("dyna-maze", workers=1, **job).results


def test_blas_has_one_thread_within_a_solve_and_the_users_after_it(monkeypatch):
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    # Two groups of states that seldom meet, so that sweeps are too slow.
    P = np.random.default_rng(0).random((500, 500)) * (np.kron(np.eye(2), np.ones((250, 250))) + 1e-4)
    solve, seen = linalg.bicgstab, set()
    monkeypatch.setattr(linalg, "bicgstab", lambda *system, **how: seen.update(threads()) or solve(*system, **how))
    with threadpool_limits(2):
        before = threads()
        tp.solve(tp.MDP.from_arrays(P, np.arange(500), 0.999, rescale=True))
        assert seen == {1} and threads() == before


def test_files_that_only_look_like_results_stay(cli, tmp_path):
    (tmp_path / "values.csv").write_text('state,value\n"Paris, TX",3\n')
    (tmp_path / "policy.png").write_text("mine")
    tp.decide("forest").save(tmp_path)
    assert {"values.csv", "policy.png"} <= set(contents(tmp_path))
    assert "another name" in cli("learn", "forest", "--out", tmp_path / "a", "--save", tmp_path / "a", status=2)
