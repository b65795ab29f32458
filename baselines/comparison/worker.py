"""A child process that takes jobs one after another: `python -m` on this file, driven by `Worker`.

Unlike multiprocessing, it never re-runs the user's script, and a daemon such as a Dask worker may start it.
Unlike a process pool's, one that dies costs only its own run, and it ends when its parent does.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable

import cloudpickle

from srfgp.baselines.comparison.job import Outcome, run

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class Worker:
    _process: subprocess.Popen[bytes] | None = None

    def run(self, pickled_job: bytes, progress: Callable[[int], None]) -> Outcome:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickled_job)
            process.stdin.flush()
            while not isinstance(message := pickle.load(process.stdout), Outcome):
                progress(message)
            return message
        except (EOFError, OSError, pickle.UnpicklingError):
            status = process.wait()
            self.stop()
            return Outcome([], {}, error=f"the run's process died with exit status {status}")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError), process:
                process.kill()


def _serve() -> None:
    replies = os.dup(1)
    os.dup2(2, 1)  # what an agent prints must not land among the replies
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt), open(replies, "wb") as pipe:

        def send(message: object) -> None:
            pickle.dump(message, pipe)
            pipe.flush()  # fails once the parent is gone, which ends this process too

        while True:
            send(run(cloudpickle.load(sys.stdin.buffer), send))


if __name__ == "__main__":
    _serve()
