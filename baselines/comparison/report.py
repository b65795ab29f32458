"""One HTML page that holds its own figures, so that it can be mailed."""

import base64
import json
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from srfgp.baselines.comparison.figures import Panels
from srfgp.baselines.comparison.folder import Folder
from srfgp.baselines.comparison.summary import Standing, Target
from srfgp.baselines.comparison.tables import in_words, target_in_words


def write_report(
    folder: Folder,
    index: dict[str, Any],
    standings: list[Standing],
    target: Target,
    failures: list[str],
    clock: str,
    racing: bool,
) -> Path:
    clock, crash = {"cpu": "CPU"}.get(clock, clock), "Crashes" if racing else "Terminations"
    pictures = Panels(standings, target, clock, crash).write(folder)
    options = [f"{key}={value}" for key, value in index["env_options"].items()]
    options += ["behind the safety filter"] * index["safety_filter"]
    texts = {
        "title": ", ".join([index["env"], *options]),
        "episodes": str(index["episodes"]),
        "target": target_in_words(target),
        "clock": clock,
        "crash": "leaves the track or hits a car" if racing else "the env terminates, for good or ill",
        "settings": json.dumps(index, indent=1),
    }
    markup = {
        "failures": _table(
            [["Failed runs, left out of every figure"], *([line] for line in failures)], "failed"
        ),
        "summary": _table(
            in_words(standings, intervals=True, has_target=target.value is not None), "numbers"
        ),
        "given": _table([["Agent", "Given"], *([each.agent, each.given] for each in standings)], "words"),
        "figures": "\n".join(map(_picture, pictures)),
    }
    page = Template((files(__package__) / "templates" / "report.html").read_text(encoding="utf-8"))
    text = page.substitute(markup | {name: escape(text) for name, text in texts.items()})
    return folder.write("report.html", text.encode())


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
