import csv
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner

from srfgp.baselines import compare
from srfgp.baselines.comparison import figures
from srfgp.baselines.comparison.folder import LEDGER
from srfgp.cli import main

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test file


class Dial(gym.Env):
    """Pays the action plus a hundredth of the start's draw, and terminates on a negative action."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, bonus=0.0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.start, self.age = self.np_random.uniform(size=1).astype(np.float32), 0
        return self.start, {}

    def step(self, action):
        self.age += 1
        reward = float(action[0] + self.start[0] / 100) + self.bonus
        return self.start, reward, bool(action[0] < 0), self.age == 10, {}


class Learner:
    """Its action is its training steps over 100. It crashes on its first three, and ignores its budget."""

    def __init__(self, env, seed, before=None):
        self.env, self.seed, self.before, self.steps, self.starts = env, seed, before, 0, set()

    def learn(self, total_timesteps):
        if self.before:
            self.before(self.seed)
        while True:
            self.starts.add(float(self.env.reset()[0][0]))
            self.env.step([-1.0 if self.steps < 3 else 0.0])
            self.steps += 1

    def predict(self, observation, deterministic):
        assert float(observation[0]) not in self.starts
        return [self.steps / 100 + self.seed / 1000], None


def run(out, agents=None, env=Dial, **options):
    defaults = {"seeds": 2, "steps": 100, "episodes": 3, "checkpoints": 3, "progress_bar": False}
    return compare(env, agents or {"learner": Learner}, out=out, **defaults | options)


def scores(rows):
    return [(row["agent"], row["seed"], row["steps"], row["return"], row["crashes"]) for row in rows]


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def skip_figures(request, monkeypatch):
    if "report" not in request.node.originalname:
        monkeypatch.setattr(figures.Panels, "write", lambda self, folder: [])


def test_steps_are_counted_at_the_env_and_scores_match_the_closed_form(tmp_path):
    result = run(tmp_path)
    draws = np.mean([Dial().reset(seed=seed)[0] for seed in (1000, 1001, 1002)])
    expected = [
        ("learner", seed, steps, pytest.approx(steps / 10 + seed / 100 + draws / 10), 3)
        for seed in (0, 1)
        for steps in (16, 40, 100)
    ]
    assert scores(result.rows) == expected
    written = table(tmp_path / "results.csv")
    assert [float(row["return"]) for row in written] == pytest.approx([row["return"] for row in result.rows])


def test_an_agent_with_clone_is_scored_through_it(tmp_path):
    class Cloning(Learner):
        def clone(self, env):
            return Learner(env, 500)

    assert [round(row["return"]) for row in run(tmp_path, {"a": Cloning}, seeds=1).rows] == [5, 5, 5]


def test_report_shows_not_reached_and_keeps_names_as_text(tmp_path):
    name = "a<script>$x_$,../b"
    result = run(tmp_path, {"long": Learner, name: Learner}, steps={"long": 100, name: 20}, target=3.5)
    rows = {row["agent"]: row for row in table(tmp_path / "summary.csv")}
    assert (rows["long"]["steps_to_target"], rows[name]["steps_to_target"]) == ("40", "not reached")
    page = result.report.read_text(encoding="utf-8")
    assert "<script>" not in page and "a&lt;script&gt;" in page and "not reached in 20" in page
    assert page.count("data:image/png") == 5
    assert len(list(tmp_path.glob("figures/*.pdf"))) == len(list(tmp_path.glob("figures/*.png"))) == 6
    assert len(list(tmp_path.glob("runs/*.json"))) == 4
    assert json.loads((tmp_path / "settings.json").read_text())["versions"]["numpy"] == np.__version__


def test_a_failed_run_is_listed_and_alone_is_tried_again(tmp_path, monkeypatch):
    def fail_once(seed):
        if str(seed) in os.environ["FAILING"]:
            raise RuntimeError("boom")

    agents = {"a": partial(Learner, before=fail_once)}
    monkeypatch.setenv("FAILING", "0")
    first = run(tmp_path, agents)
    assert first.failures == ["a, seed 0: RuntimeError: boom"] and "boom" in first.report.read_text()
    assert {row["seed"] for row in first.rows} == {1}
    monkeypatch.setenv("FAILING", "1")
    second = run(tmp_path, agents)
    assert not second.failures and {row["seed"] for row in second.rows} == {0, 1}
    assert not list(tmp_path.glob("runs/*.txt"))


def test_a_folder_takes_more_agents_and_seeds(tmp_path):
    before = run(tmp_path, {"a": Learner}, seeds=1).rows
    after = run(tmp_path, {"b": Learner}, seeds=2, steps=50).rows
    assert after[:3] == before
    assert {(row["agent"], row["seed"]) for row in after} == {("a", 0), ("b", 0), ("b", 1)}


def closing_over(value):
    return lambda env, seed: Learner(env, seed + value)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 99},
        {"episodes": 4},
        {"checkpoints": 2},
        {"env_options": {"bonus": 1}},
        {"agents": {"a": closing_over(2)}},
        {"agents": {"a": Learner}},
    ],
)
def test_other_settings_never_mix_in(tmp_path, change):
    run(tmp_path, {"a": closing_over(1)})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(ValueError, match="other settings"):
        run(tmp_path, **{"agents": {"a": closing_over(1)}} | change)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_users_own_results_and_a_damaged_run_are_refused(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="not a comparison's folder"):
        run(tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"
    run(tmp_path / "a")
    (tmp_path / "a/runs/learner-0.json").write_text('{"agent": ')
    with pytest.raises(ValueError, match="damaged"):
        run(tmp_path / "a")


@pytest.mark.parametrize("name", ["settings.json", "results.csv", "report.html", "agents/learner-1.npz"])
def test_a_file_put_in_the_folder_later_is_refused_before_training(tmp_path, name):
    run(tmp_path, seeds=1)
    (tmp_path / "agents").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="not as a comparison wrote it"):
        run(tmp_path)
    assert (tmp_path / name).read_text() == "mine" and len(list(tmp_path.glob("runs/*"))) == 1
    (tmp_path / name).unlink()
    assert {row["seed"] for row in run(tmp_path).rows} == {0, 1}


def test_a_folder_without_a_ledger_is_ours_only_while_it_has_its_runs(tmp_path):
    run(tmp_path, seeds=1)
    (tmp_path / LEDGER).unlink()
    assert {row["seed"] for row in run(tmp_path).rows} == {0, 1}
    for file in [tmp_path / LEDGER, *tmp_path.glob("runs/*")]:
        file.unlink()
    with pytest.raises(ValueError, match="csv is not as"):
        run(tmp_path, seeds=1)
    assert len(table(tmp_path / "results.csv")) == 6


def test_a_users_settings_that_mention_a_comparison_are_kept(tmp_path):
    (tmp_path / "settings.json").write_text(mine := '{"copy": {"format": "srfgp comparison 1"}}')
    with pytest.raises(ValueError, match="not a comparison's folder"):
        run(tmp_path)
    assert (tmp_path / "settings.json").read_text() == mine


def test_the_report_takes_no_target_from_the_agents_and_spares_a_users_figure(tmp_path):
    result = run(out := tmp_path / "out")
    assert result.target.value is None and "Reached" not in str(result)
    assert "Steps to target" not in result.report.read_text(encoding="utf-8")
    (row,) = table(out / "summary.csv")
    assert row["target"] == row["seeds_reached"] == row["steps_to_target"] == "" != row["final_return"]
    assert not list(out.glob("figures/steps_to_target.*"))
    (out / "figures/overview.pdf").write_text("mine")
    with pytest.raises(ValueError, match="pdf is not as"):
        run(out)
    assert (out / "figures/overview.pdf").read_text() == "mine"


def test_a_registered_threshold_is_the_target_of_the_unchanged_env(tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Dial-v0", Dial, reward_threshold=3.5, disable_env_checker=True)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    result = run(tmp_path / "a", env=spec.id)
    assert result.target.value == 3.5 and result.standings[0].to_target["steps"].value == 40
    assert run(tmp_path / "b", env=spec.id, env_options={"bonus": 1.0}).target.value is None


@pytest.mark.parametrize("memoryless", [False, True])
def test_an_episode_that_only_a_good_agent_makes_endless_fails_its_run(tmp_path, memoryless):
    class Endless(Dial):
        def step(self, action):
            return *super().step(action)[:3], False, {}

    class Steady:
        def predict(self, observation, deterministic):
            return np.ones_like(observation), None

    Steady.memoryless = memoryless
    options = {"agents": {"a": lambda env, seed: Steady()}, "seeds": 1, "episodes": 1}
    assert "no time limit" in run(tmp_path / "a", env=Endless, **options).failures[0]
    limited = run(tmp_path / "b", env=lambda: gym.wrappers.TimeLimit(Endless(), 11_000), **options)
    assert limited.rows[0]["return"] == pytest.approx(11_000, rel=0.01)


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward])
def test_running_statistics_are_refused(tmp_path, wrapper):
    with pytest.raises(ValueError, match="scale training and scoring differently"):
        run(tmp_path, env=lambda: wrapper(Dial()))


def test_scoring_does_not_move_the_plant_in_training(tmp_path):
    class Rail:
        def reset(self, x, y, yaw, speed):
            self.x, self.y, self.yaw = x, y, yaw

        def step(self, steering, pedal, dt):
            self.x += 0.01
            return self.x, self.y, self.yaw, 0.2, 0.0, 0.0

    class Watcher(Learner):
        def learn(self, total_timesteps):
            self.env.reset()
            while True:
                places.append(self.env.step([0.0, 0.0])[4]["position"])

        def predict(self, observation, deterministic):
            return [0.0, 0.0], None

    places, options = [], {"plant": Rail(), "max_episode_steps": 50}
    result = run(
        tmp_path, {"a": Watcher}, "srfgp.envs:RandomTrack-v0", seeds=1, steps=20, env_options=options
    )
    assert not result.failures and len(result.rows) == 3
    np.testing.assert_allclose(np.diff(places, axis=0), [[0.01, 0.0]] * 19, atol=1e-9)


def test_workers_give_the_same_scores_and_outlive_a_dead_one(tmp_path):
    def die(seed):
        print("noise on standard output")
        if seed == 1:
            os._exit(7)

    result = run(tmp_path / "a", {"a": partial(Learner, before=die)}, seeds=4, jobs=2)
    assert result.failures == ["a, seed 1: the run's process died with exit status 7"]
    assert scores(result.rows) == scores(run(tmp_path / "b", {"a": Learner}, seeds=[0, 2, 3]).rows)


def test_a_killed_comparison_resumes_to_the_same_scores(tmp_path):
    def kill(seed):
        if seed == 2 and "KILL_COMPARISON" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)

    call = partial(run, tmp_path / "a", {"a": partial(Learner, before=kill)}, seeds=4)
    code = "import pickle, sys; pickle.load(sys.stdin.buffer)()"
    environment = os.environ | {"KILL_COMPARISON": "1"}
    killed = subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(call), env=environment)
    assert killed.returncode == -signal.SIGKILL
    kept = {path: path.read_bytes() for path in tmp_path.glob("a/runs/*.json")}
    assert scores(call().rows) == scores(run(tmp_path / "b", {"a": Learner}, seeds=4).rows)
    assert len(kept) == 2 and all(path.read_bytes() == content for path, content in kept.items())


def test_dask_gives_the_same_scores_though_a_worker_is_killed_midway(tmp_path):
    distributed = pytest.importorskip("distributed")
    mark = str(tmp_path / "killed")

    def kill_my_worker_once(seed):
        if seed == 1 and not os.path.exists(mark):
            Path(mark).touch()
            os.kill(os.getppid(), signal.SIGKILL)  # one of the two that this test starts
            os._exit(1)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **local) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            agents = {"a": partial(Learner, before=kill_my_worker_once)}
            result = run(tmp_path / "a", agents, seeds=3, scheduler=address)
            assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert not result.failures
    assert scores(result.rows) == scores(run(tmp_path / "b", {"a": Learner}, seeds=3).rows)


def test_an_interrupt_stops_dask_jobs_and_the_scheduler_needs_no_srfgp(tmp_path, monkeypatch):
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    mark, contact = tmp_path / "pid", tmp_path / "scheduler.json"

    def hang(seed):
        mark.write_text(str(os.getpid()))
        time.sleep(120)

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def interrupt_once_running(futures, loop):
        wait_until(lambda: mark.exists() and mark.read_text())
        raise KeyboardInterrupt

    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(contact)]
    bare = "import sys; sys.modules['srfgp'] = None; from distributed.cli.dask_scheduler import main; main()"
    commands = ["-c", bare, "--port", "0"], ["-m", "distributed.cli.dask_worker", "--no-nanny"]
    cluster = [subprocess.Popen([sys.executable, *command, *local], cwd=tmp_path) for command in commands]
    monkeypatch.setattr(distributed, "as_completed", interrupt_once_running)
    try:
        wait_until(lambda: contact.exists() and contact.read_text())
        address = json.loads(contact.read_text())["address"]
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "a", {"a": partial(Learner, before=hang)}, seeds=1, scheduler=address)
        wait_until(lambda: not psutil.pid_exists(int(mark.read_text())))
        assert [process.poll() for process in cluster] == [None, None]
    finally:
        for process in cluster:
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--agents ppoo", "unknown agent 'ppoo'"),
        ("--agents oracle,oracle", "listed twice"),
        ("--agents =1", "cannot name an agent"),
        ("--agents a;=1+1;", "cannot name an agent"),
        ("--env Pendulum-v1 --env-option max_episode_steps=-1", "no time limit"),
        ("--env Nowhere-v0", "cannot make the env"),
        ("--env Pendulum-v1 --agents oracle", "only RandomTrack-v0"),
        ("--env Pendulum-v1 --env-option gravity=3", "gravity"),
        ("--env-option obstacles", "KEY=VALUE"),
        ("--agents srfgp --steps 0", "steps must be"),
        ("--agents srfgp --steps ppo=5", "names 'ppo'"),
        ("--steps many", "expected a number"),
        ("--seeds 100000000000", "seeds must be"),
        ("--first-seed -1", "each seed"),
        ("--target nan", "finite"),
        ("--jobs 0", "jobs must be"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(tmp_path, arguments, cause):
    result = CliRunner().invoke(main, ["compare", *arguments.split(), "--out", str(tmp_path / "out")])
    assert isinstance(result.exception, SystemExit) and result.exit_code and cause in result.output
    assert not (tmp_path / "out").exists()
