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
OUTPUTS = ("settings.json", "results.csv", "summary.csv", "report.html", "runs", "agents", "figures")
REFERENCE = ""  # the name of the oracle's run that sets the target; no agent can have it


class Folder:
    """Refuses `path` if its runs were made under other `shared` settings, or other `settings` of an agent."""

    def __init__(self, path: PathLike, shared: dict[str, Any], settings: dict[str, dict[str, Any]]) -> None:
        self.path, self.shared, self.settings = Path(path), shared, settings
        index = self.path / "settings.json"
        taken = [name for name in OUTPUTS if (self.path / name).exists()]
        if taken and not (index.is_file() and FORMAT.encode() in index.read_bytes()):
            raise ValueError(f"{path} holds {taken[0]} but is not a comparison's folder; choose another")
        self.write_index(self.runs())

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

    def has(self, agent: str, seed: int) -> bool:
        return self._file("runs", agent, seed, "json").exists()

    def add(self, agent: str, seed: int, outcome: Outcome) -> None:
        failure = self._file("runs", agent, seed, "failed.txt")
        if outcome.error:
            return write_text(failure, outcome.error)
        if outcome.saved_agent:
            with atomic_path(self._file("agents", agent, seed, "npz")) as scratch:
                scratch.write_bytes(outcome.saved_agent)
        run = {"agent": agent, "seed": seed, "shared": self.shared, "settings": self.settings[agent]}
        run |= {"versions": outcome.versions, "rows": outcome.rows}
        write_text(self._file("runs", agent, seed, "json"), json.dumps(run))
        failure.unlink(missing_ok=True)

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
        write_text(self.path / "settings.json", json.dumps(index, indent=1) + "\n")
        return index

    def _check(self, whose: str, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
        for key in ours | theirs:
            if theirs.get(key) != ours.get(key):
                raise ValueError(
                    f"{self.path} holds runs with other settings: {whose}{key} is {theirs.get(key)!r} there "
                    f"and {ours.get(key)!r} now. Choose another folder"
                )

    def _file(self, folder: str, agent: str, seed: int, suffix: str) -> Path:
        stem = re.sub(r"[^a-z0-9-]", "", agent.lower())
        if stem != agent or not stem:  # keeps names apart that a file system would not
            stem = f"{stem or 'run'}_{digest(agent.encode())}"
        return self.path / folder / f"{stem}-{seed}.{suffix}"


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
