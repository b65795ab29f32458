"""One HTML page that holds its own figures, so that it can be mailed."""

import base64
import json
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from srfgp.baselines.comparison.figures import Panels
from srfgp.baselines.comparison.folder import write_text
from srfgp.baselines.comparison.summary import Standing, Target
from srfgp.baselines.comparison.tables import in_words, number


def write_report(
    path: Path,
    index: dict[str, Any],
    standings: list[Standing],
    target: Target,
    failures: list[str],
    clock: str,
    racing: bool,
) -> None:
    clock, crash = {"cpu": "CPU"}.get(clock, clock), "Crashes" if racing else "Terminations"
    pictures = Panels(standings, target, clock, crash).write(path.parent / "figures")
    options = [f"{key}={value}" for key, value in index["env_options"].items()]
    options += ["behind the safety filter"] * index["safety_filter"]
    texts = {
        "title": ", ".join([index["env"], *options]),
        "episodes": str(index["episodes"]),
        "target": f"{number(target.value)}, {target.origin}",
        "clock": clock,
        "crash": "leaves the track or hits a car" if racing else "the env terminates, for good or ill",
        "settings": json.dumps(index, indent=1),
    }
    markup = {
        "failures": _table(
            [["Failed runs, left out of every figure"], *([line] for line in failures)], "failed"
        ),
        "summary": _table(in_words(standings, intervals=True), "numbers"),
        "given": _table([["Agent", "Given"], *([each.agent, each.given] for each in standings)], "words"),
        "figures": "\n".join(map(_picture, pictures)),
    }
    page = Template((files(__package__) / "templates" / "report.html").read_text(encoding="utf-8"))
    write_text(path, page.substitute(markup | {name: escape(text) for name, text in texts.items()}))


def _table(rows: list[list[str]], style: str) -> str:
    if len(rows) == 1:
        return ""
    lines = [
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for row, tag in zip(rows, ["th"] + ["td"] * len(rows), strict=False)
    ]
    return f'<div class="scroll"><table class="{style}">\n' + "\n".join(lines) + "\n</table></div>"


def _picture(png: Path) -> str:
    content = base64.b64encode(png.read_bytes()).decode()
    return f'<img alt="{png.stem.replace("_", " ")}" src="data:image/png;base64,{content}">'
