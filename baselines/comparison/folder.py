"""A comparison's folder. Each finished run is one file that carries its own settings."""

import json
import re
from pathlib import Path
from typing import Any

from srfgp.baselines.comparison.identity import digest
from srfgp.baselines.comparison.job import Outcome
from srfgp.support.files import PathLike, atomic_path

Run = dict[str, Any]  # agent, seed, shared, settings, versions, rows

FORMAT = "srfgp comparison 1"
REPORTS = ("results.csv", "summary.csv", "report.html")
OUTPUTS = ("settings.json", *REPORTS, "runs", "agents", "figures")
REMADE = (*REPORTS, "figures/*.p??")
LEDGER = ".srfgp-written"  # a digest of each file that a comparison wrote. It replaces no other.
REFERENCE = ""  # the name of the oracle's run that sets the target; no agent can have it


class Folder:
    """Refuses `path` if its runs were made under other `shared` settings, or other `settings` of an agent."""

    def __init__(self, path: PathLike, shared: dict[str, Any], settings: dict[str, dict[str, Any]]) -> None:
        self.path, self.shared, self.settings = Path(path), shared, settings
        taken = [name for name in OUTPUTS if (self.path / name).exists()]
        unlisted = taken and not (self.path / LEDGER).exists()
        if unlisted and not _is_index(self.path / "settings.json"):
            raise ValueError(f"{path} holds {taken[0]} but is not a comparison's folder; choose another")
        runs = self.runs()
        if unlisted:  # the reports count as ours if runs can remake them
            for pattern in ("settings.json", *(REMADE if runs else ())):
                for file in self.path.glob(pattern):
                    self._enter(file.read_bytes())
        for name in REPORTS:
            self._check_ours(name)
        self.write_index(runs)

    def runs(self) -> list[Run]:
        found = []
        for file in sorted(self.path.glob("runs/[!.]*.json")):
            try:
                run = json.loads(file.read_bytes())
                agent, shared, settings, _ = run["agent"], run["shared"], run["settings"], run["rows"][0]
            except (ValueError, LookupError, TypeError) as error:
                raise ValueError(f"{file} is damaged; delete it, and that run will be made again") from error
            self._check("", shared, self.shared)
            self._check(f"{agent}'s ", settings, self.settings.get(agent, settings))
            found.append(run)
        return sorted(found, key=lambda run: run["seed"])

    def lacks(self, agent: str, seed: int) -> bool:
        if (self.path / f"runs/{_stem(agent, seed)}.json").exists():
            return False
        self._check_ours(f"agents/{_stem(agent, seed)}.npz")  # before training, not after
        return True

    def add(self, agent: str, seed: int, outcome: Outcome) -> None:
        stem = _stem(agent, seed)
        failure = self.path / f"runs/{stem}.failed.txt"
        failure.unlink(missing_ok=True)
        if outcome.error:
            self.write(f"runs/{failure.name}", outcome.error.encode())
            return
        if outcome.saved_agent:
            self.write(f"agents/{stem}.npz", outcome.saved_agent)
        run = {"agent": agent, "seed": seed, "shared": self.shared, "settings": self.settings[agent]}
        run |= {"versions": outcome.versions, "rows": outcome.rows}
        self.write(f"runs/{stem}.json", json.dumps(run).encode())

    def write(self, name: str, content: bytes) -> Path:
        self._check_ours(name)
        with atomic_path(self.path / name) as scratch:
            scratch.write_bytes(content)
            self._enter(content)  # first, so that a kill leaves no file of ours unlisted
        return self.path / name

    def discard(self, pattern: str) -> None:
        for file in filter(self._is_ours, list(self.path.glob(pattern))):
            file.unlink()

    def _enter(self, content: bytes) -> None:
        with open(self.path / LEDGER, "a", encoding="ascii") as ledger:
            print(digest(content), file=ledger)

    def _is_ours(self, file: Path) -> bool:
        return file.is_file() and digest(file.read_bytes()) in (self.path / LEDGER).read_text("ascii")

    def _check_ours(self, name: str) -> None:
        if (file := self.path / name).exists() and not self._is_ours(file):
            raise ValueError(f"{file} is not as a comparison wrote it. Move it away; finished runs are kept")

    def write_index(self, runs: list[Run]) -> dict[str, Any]:
        versions: dict[str, set[str]] = {}
        for run in runs:
            for package, version in run["versions"].items():
                versions.setdefault(package, set()).add(version)
        agents = {
            name: {"seeds": [run["seed"] for run in runs if run["agent"] == name], **settings}
            for name, settings in {run["agent"]: run["settings"] for run in runs}.items()
            if name != REFERENCE
        }
        index = {"format": FORMAT, **self.shared, "agents": agents}
        index["versions"] = {package: ", ".join(sorted(found)) for package, found in versions.items()}
        self.write("settings.json", f"{json.dumps(index, indent=1)}\n".encode())
        return index

    def _check(self, whose: str, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
        for key in ours | theirs:
            if theirs.get(key) != ours.get(key):
                raise ValueError(
                    f"{self.path} holds runs with other settings: {whose}{key} is {theirs.get(key)!r} there "
                    f"and {ours.get(key)!r} now. Choose another folder"
                )


def _is_index(path: Path) -> bool:
    try:
        return path.is_file() and json.loads(path.read_bytes())["format"] == FORMAT
    except (ValueError, LookupError, TypeError):
        return False


def _stem(agent: str, seed: int) -> str:
    stem = re.sub(r"[^a-z0-9-]", "", agent.lower())
    if stem != agent or not stem:  # keeps names apart that a file system would not
        stem = f"{stem or 'run'}_{digest(agent.encode())}"
    return f"{stem}-{seed}"
