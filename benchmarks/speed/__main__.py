"""Time every feature: `python -m benchmarks.speed [TOPIC ...]`, on an idle machine."""

import argparse
import importlib
import os
import pkgutil
from pathlib import Path


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def main() -> None:
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    topics = [name for name in found if name not in ("__main__", "timing")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=topics, help=", ".join(topics))
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", SDL_VIDEODRIVER="dummy")
    for topic in options.topics:
        print(f"\n### {topic.replace('_', ' ').capitalize()}\n")
        print("| What | Time | Peer | Its time | Ratio |\n|---|---|---|---|---|")
        for row in importlib.import_module(f"benchmarks.speed.{topic}").measure():
            peer = " | "
            if row.peer_seconds:
                peer = f"{duration(row.peer_seconds)} | {row.peer_seconds / row.seconds:.3g}×"
            print(f"| {row.what} | {duration(row.seconds)} | {row.peer} | {peer} |", flush=True)


main()
