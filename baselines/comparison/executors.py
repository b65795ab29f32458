"""Where jobs run: in this process, in local workers, or on a Dask cluster. Each yields runs as they end."""

import queue
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from functools import partial

import cloudpickle

from srfgp.baselines.comparison.job import Job, Outcome, run
from srfgp.baselines.comparison.worker import Worker
from srfgp.support.imports import require

Progress = Callable[[int, int], None]  # a job's index, and the steps that it has taken
Finished = Generator[tuple[int, Outcome], None, None]

CONNECT_SECONDS = 10
POLL_SECONDS = 0.5  # between looks at whether a Dask job is still wanted


def run_here(jobs: list[Job], progress: Progress) -> Finished:
    for index, job in enumerate(jobs):
        yield index, run(job, partial(progress, index))


def run_in_workers(jobs: list[Job], progress: Progress, count: int) -> Finished:
    workers = [Worker() for _ in range(count)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def attend(index: int, pickled_job: bytes) -> tuple[int, Outcome]:
        worker = idle.get()
        try:
            return index, worker.run(pickled_job, partial(progress, index))
        finally:
            idle.put(worker)

    pickled, threads = _pickled(jobs), ThreadPoolExecutor(count)
    try:
        for future in as_completed([threads.submit(attend, *numbered) for numbered in enumerate(pickled)]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()


def run_on_dask(jobs: list[Job], scheduler: str) -> Finished:
    """Dask itself gives a lost worker's job to another."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {scheduler}: {error}") from error

    def call(task: bytes) -> object:  # local, so sent by value: a scheduler opens it without srfgp
        return cloudpickle.loads(task)()

    with client:
        tasks = [cloudpickle.dumps(partial(_run_while_wanted, pickled)) for pickled in _pickled(jobs)]
        futures = {
            client.submit(call, task, key=f"srfgp-{uuid.uuid4().hex}", priority=-index): index
            for index, task in enumerate(tasks)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome([], {}, error=f"the cluster lost this run: {error!r}")
            future.release()  # or losing its worker would make the cluster run it again
            yield futures[future], outcome


def _run_while_wanted(pickled_job: bytes) -> Outcome:
    """In a process of its own, so that a Dask worker's threads share no random state or clock.

    When the client goes, Dask marks a running task as cancelled but cannot stop it.
    """
    host, worker = require("distributed", "dask").get_worker(), Worker()
    task = host.state.tasks[host.get_current_task()]
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(worker.run, pickled_job, lambda steps: None)
        while wait([outcome], POLL_SECONDS).not_done and task.state != "cancelled":
            pass
        worker.stop()
    return outcome.result()


def _pickled(jobs: list[Job]) -> list[bytes]:
    try:
        return [cloudpickle.dumps(job) for job in jobs]
    except Exception as error:
        raise ValueError(
            f"a factory or env cannot be sent to other processes ({error}); use jobs=1"
        ) from error
