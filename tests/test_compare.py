"""Comparisons: the same results however they are run, kept safe on disk, with honest intervals."""

import errno
import os
import runpy
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from helpers import CASES, ROOT, posix_only, strict_json, tabplan, wait_for
from pyarrow import parquet

import tabplan as tp

GRID = {"vary": {"planning_steps": [0, 20]}, "runs": 600, "steps": 3000}
FLAGS = ["compare", "dyna-maze", "--vary", "planning-steps=0,20", "--runs", 600, "--steps", 3000, "--json"]


def timeless(comparison):
    return comparison.table().drop_columns("seconds").sort_by([("agent", "ascending"), ("seed", "ascending")])


@pytest.fixture(scope="module")
def alone():
    return tp.compare("dyna-maze", workers=1, **GRID)


def test_rows_are_what_learn_gives():
    lake, agent = tp.load("gym:FrozenLake-v1"), tp.DynaQ(planning_steps=3)
    for budget in {"episodes": 40}, {"steps": 777}:
        comparison = tp.compare(lake, {"a": agent}, runs=3, seed=5, **budget)
        run = tp.learn(lake, agent, seed=7, **budget)
        last = comparison.table().to_pylist()[-1]
        assert (last["seed"], last["real_steps"], last["episodes"]) == (7, run.real_steps, len(run.episodes))
        assert last["total_reward"] == run.total_reward
        assert (last["policy_value"], last["optimal_value"]) == pytest.approx((run.policy_value, 0.542025932))
    assert list(tp.compare(lake, {"a": agent}, runs=1, episodes=40).samples("a", "episode_steps")[0]) == list(
        tp.learn(lake, agent, episodes=40).episodes["steps"]
    )


def test_workers_and_executors_change_nothing(alone):
    with ThreadPoolExecutor(3) as threads:
        others = [tp.compare("dyna-maze", workers=2, **GRID), tp.compare("dyna-maze", executor=threads, **GRID)]
    for other in others:
        assert timeless(other).equals(timeless(alone))
        assert repr(other.results) == repr(alone.results)


@posix_only
@pytest.mark.parametrize("blow", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_a_run_that_was_stopped_resumes(alone, tmp_path, blow):
    command = [sys.executable, "-m", "tabplan", *map(str, FLAGS), "--out", tmp_path]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(list(tmp_path.glob("runs/*.parquet"))) >= 3)
        os.killpg(process.pid, getattr(signal, blow))
        assert "Traceback" not in process.communicate()[1]
    kept = {path: path.read_bytes() for path in tmp_path.glob("runs/*.parquet")}
    assert 0 < len(tp.load_comparison(tmp_path).table()) < len(alone.table())
    resumed = strict_json(tabplan(*FLAGS, "--out", tmp_path).stdout)
    assert all(path.read_bytes() == data for path, data in kept.items())
    assert timeless(tp.load_comparison(tmp_path)).equals(timeless(alone))
    assert [row["mean"] for row in resumed["results"]] == [row["mean"] for row in alone.results]


def test_dask_survives_the_death_of_a_worker(alone):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--host=127.0.0.1"]
        workers = [
            subprocess.Popen([*command, "--no-nanny", "--no-dashboard"], stderr=subprocess.DEVNULL) for _ in "ab"
        ]
        try:
            cluster.wait_for_workers(2, timeout=120)
            spread = tp.compare(
                "dyna-maze", cluster=address, progress=lambda done: done > 0.3 and workers[0].kill(), **GRID
            )
            assert workers[0].wait(10) != 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert not spread.failures and timeless(spread).equals(timeless(alone))


def test_a_folder_of_other_settings_is_refused(tmp_path):
    tp.compare("dyna-maze", {"a": tp.DynaQ()}, runs=2, steps=50, out=tmp_path)
    for problem, agent, runs, message in [
        ("dyna-maze", tp.DynaQ(alpha=0.5), 2, "agents, a, alpha: None, not 0.5"),
        ("dyna-maze", tp.DynaQ(), 3, "runs: 2, not 3"),
        (tp.load("dyna-maze", slip=0.1), tp.DynaQ(), 2, "other dynamics"),
    ]:
        with pytest.raises(tp.InputError, match=message):
            tp.compare(problem, {"a": agent}, runs=runs, steps=50, out=tmp_path)


def test_damage_and_a_full_disk_cost_no_finished_run(tmp_path, monkeypatch):
    def compare(out):
        return tp.compare("dyna-maze", "dyna-q", runs=40, steps=200, out=out, workers=1)

    def fill_up(table, path, **options):
        if len(list(tmp_path.glob("runs/*.parquet"))) == 2:
            path.write_bytes(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, path, **options)

    write = parquet.write_table
    with monkeypatch.context() as patch, pytest.raises(tp.InputError, match="runs: No space left"):
        patch.setattr(parquet, "write_table", fill_up)
        compare(tmp_path)
    first, _ = sorted((tmp_path / "runs").iterdir())
    first.write_bytes(first.read_bytes()[:-30])
    with pytest.raises(tp.InputError, match=f"{first.name} is damaged"):
        tp.load_comparison(tmp_path).table()
    with pytest.warns(UserWarning, match=first.name):
        assert timeless(compare(tmp_path)).equals(timeless(compare(None)))


class Flaky(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and seed % 3 == 0:
            raise RuntimeError("bad luck")
        return 0, {}

    def step(self, action):
        return 0, action, True, False, {}


def test_a_failed_run_is_reported_and_the_others_are_kept():
    with pytest.warns(UserWarning, match="runs failed"):
        comparison = tp.compare(Flaky(), "dyna-q", runs=20, steps=20)
    failed = {failure.seed for failure in comparison.failures if "bad luck" in failure.error}
    assert failed and set(comparison.table()["seed"].to_pylist()) == set(range(20)) - failed
    with pytest.raises(tp.InputError, match="its reset, with RuntimeError: bad luck"):
        tp.learn(Flaky(), "dyna-q", seed=min(failed))


def test_planners_and_own_parts_take_part():
    agents = {"mcts": tp.MCTS(), "own": f"{ROOT}/examples/own_part.py:agent"}
    for budget in {"episodes": 4}, {"steps": 8}:
        with ThreadPoolExecutor(1) as elsewhere:
            comparison = tp.compare(
                CASES / "patience.csv", agents, vary={"simulations": [50]}, runs=2, executor=elsewhere, **budget
            )
        assert list(comparison.samples("mcts simulations=50", "total_reward")[:, -1]) == [40, 40]
        assert not comparison.failures


def test_only_real_gaps_are_called_real(alone):
    twins = tp.compare("dyna-maze", {"a": tp.DynaQ(), "b": tp.DynaQ()}, runs=20, steps=500)
    assert {(row["difference"], row["real"]) for row in twins.results if row["agent"] == "b"} == {(0, False)}
    assert next(row for row in alone.results[::-1] if row["measure"] == "total_reward")["real"]


@pytest.mark.parametrize(
    ("draw", "mean", "median"), [("normal", 0, 0), ("exponential", 1, np.log(2)), ("random", 0.5, 0.5)]
)
@pytest.mark.parametrize("runs", [30, 200])
def test_intervals_cover_95_percent(draw, mean, median, runs):
    trials = getattr(np.random.default_rng(0), draw)(size=(runs, 4000))
    estimate = tp.mean_interval(trials)
    assert 0.93 <= np.mean((estimate.low <= mean) & (mean <= estimate.high)) <= 0.97
    estimate = tp.median_interval(trials)
    assert 0.93 <= np.mean((estimate.low <= median) & (median <= estimate.high)) <= 0.97


@pytest.mark.parametrize("runs", [2, 3, 5, 9, 10])
def test_intervals_of_few_runs_are_not_too_narrow(runs):
    trials = np.random.default_rng(0).normal(size=(runs, 4000))
    estimate = tp.mean_interval(trials)
    assert 0.93 <= np.mean((estimate.low <= 0) & (estimate.high >= 0)) <= 0.975
    assert np.isnan(tp.median_interval(trials).low).all() == (runs < 6)


def test_intervals_of_a_flat_sample():
    assert tp.mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)
    assert tp.median_interval(range(6)) == (2.5, 0, 5)
    with pytest.raises(tp.InputError, match="level must be"):
        tp.mean_interval([1, 2, 3], 95)


def test_a_long_curve_is_pooled():
    comparison = tp.compare("dyna-maze", "dyna-q", runs=3, episodes=1001, points=2)
    steps, curve = comparison.samples("dyna-q", "episode_steps"), comparison.curve("dyna-q", "episode_steps", points=3)
    assert list(curve.x) == [1, 501, 1001]
    assert curve.value == pytest.approx([steps[:, 0].mean(), steps[:, 1:501].mean(), steps[:, 501:].mean()])


class Paying(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay = pay

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay(), False, False, {}


def test_a_folder_is_refused_once_the_users_code_gives_other_results(tmp_path):
    def earned(pay):
        return tp.compare(Paying(pay), "dyna-q", runs=2, steps=100, workers=1, out=tmp_path).results[0]["mean"]

    assert earned(lambda: 1) == earned(lambda: 1) == 100
    with pytest.raises(tp.InputError, match="dyna-q no longer gives the same result with seed 0"):
        earned(lambda: -5)
    dice = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="draws from outside its seed"):
        assert earned(lambda: dice.random()) == 100


def test_a_folder_is_refused_once_the_users_agent_class_changes(tmp_path):
    class Mine(tp.DynaQ):
        learns_directly = True

    tp.compare("dyna-maze", {"mine": Mine(planning_steps=0)}, runs=1, episodes=20, out=tmp_path)
    Mine.learns_directly = False
    with pytest.raises(tp.InputError, match="holds runs of other code"):
        tp.compare("dyna-maze", {"mine": Mine(planning_steps=0)}, runs=1, episodes=20, out=tmp_path)


def test_a_rare_event_gets_an_interval_like_poissons():
    _, low, high = tp.mean_interval(np.eye(1000, 1))
    assert low == 0 and high == pytest.approx(5.57 / 1000, rel=0.2)


def test_intervals_cover_the_true_length_of_a_first_episode():
    steps = tp.compare("dyna-maze", "q-learning", runs=30 * 1000, episodes=1, points=0).samples(
        "q-learning", "episode_steps"
    )
    estimate = tp.mean_interval(steps.reshape(30, 1000))
    assert 0.93 <= np.mean((estimate.low <= 868.7) & (estimate.high >= 868.7)) <= 0.97


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "planing-steps=1,2"], "Did you mean 'planning_steps'"),
        (["--vary", "alpha=0.1,0.5,7"], "alpha=7: alpha must be"),
        (["--agent", "dyna"], "unknown agent 'dyna'"),
        (["--runs", "1e12"], "runs must be"),
        (["--steps", "5", "--episodes", "5"], "not both"),
    ],
)
def test_a_mistake_is_found_before_any_run(cli, tmp_path, flags, message):
    assert message in cli("compare", "dyna-maze", *flags, "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_a_toml_file_as_windows_saves_it(cli, tmp_path):
    text = 'Problem = "dyna-maze"\nruns = 3\nepisodes = 5\n[set]\nslip = 0.1\n'
    text += "[agents.dyna-q]\n[vary]\nplanning-steps = [1, 2]\n"
    (tmp_path / "a.toml").write_text(text, "utf-8-sig", newline="\r\n")
    flags = ["--set", "slip=0.1", "--runs", 3, "--episodes", 5, "--vary", "planning-steps=1,2"]
    assert cli("compare", tmp_path / "a.toml", "--json") == cli("compare", "dyna-maze", *flags, "--json")
    (tmp_path / "a.toml").write_text(text.replace("runs", "run"))
    assert "a.toml: unknown key 'run'. Did you mean 'runs'" in cli("compare", tmp_path / "a.toml", status=2)


def test_format_1_keeps_opening():
    comparison = tp.load_comparison(ROOT / "tests" / "formats" / "comparison-1")
    assert comparison.samples("dyna-q", "episodes").tolist() == [[1, 2, 3]] * 2
    assert comparison.samples("dyna-q", "optimal_value")[0, -1] == pytest.approx(0.95**13)
    assert len(comparison.results) == 6


def test_a_folder_whose_digests_took_in_code_resumes_once_a_run_comes_out_the_same(tmp_path):
    shutil.copytree(ROOT / "tests" / "formats" / "comparison-1", tmp_path / "old")
    (tmp_path / "old" / "runs" / "0000-00000001-00000001.parquet").unlink()
    job = {"agents": "dyna-q", "runs": 2, "episodes": 3, "out": tmp_path / "old"}
    with pytest.raises(tp.InputError, match="other code or dynamics"):
        tp.compare(tp.load("dyna-maze", slip=0.1), **job)
    whole = tp.load_comparison(ROOT / "tests" / "formats" / "comparison-1")
    assert np.array_equal(*(c.samples("dyna-q", "real_steps") for c in (tp.compare("dyna-maze", **job), whole)))


def test_a_folder_is_refused_for_a_part_with_other_fields(tmp_path):
    example = runpy.run_path(ROOT / "examples" / "own_part.py")
    longer = example["agent"].replace(search=example["search"]._replace(path=np.zeros(2000, int)))
    tp.compare("dyna-maze", {"mine": example["agent"]}, runs=1, steps=20, out=tmp_path)
    with pytest.raises(tp.InputError, match="other agents, mine, search"):
        tp.compare("dyna-maze", {"mine": longer}, runs=1, steps=20, out=tmp_path)


def test_reports_open_in_a_browser_and_keep_labels_as_text(tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    name = "<script>document.title='x'</script> $a_{ [red]"
    tp.compare("dyna-maze", {name: tp.DynaQ(), "_b": tp.QLearning()}, runs=5, episodes=5).save(tmp_path / "a")
    log = {"state": [name] * 60, "action": ["a", "b"] * 30, "reward": range(60), "next_state": [name] * 60}
    tp.fit(log, gamma=0.5).save(tmp_path / "b")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page, requests = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for folder in "ab":
            page.goto((tmp_path / folder / "report.html").as_uri())
            assert name in page.locator("td").all_inner_texts()
            assert page.locator("script").count() == 0
            assert page.evaluate("document.images.length > 0 && [...document.images].every(i => i.naturalWidth > 500)")
    assert all(url.startswith(("file:", "data:")) for url in requests)
