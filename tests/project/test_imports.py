"""Data flows one way, and the import rules keep it so."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "support": ["support"],
    "envs": ["support", "envs"],
    "agents": ["support", "agents", "envs.datasheet"],
    "agents/driver": ["support", "agents", "envs.datasheet", "envs.tracks", "envs.track_plot"],
    "agents/models": ["support", "agents.models"],
    "agents/planners": ["support", "agents.planners", "agents.models.base", "agents.models.snapshots"],
    "agents/risk": ["support", "agents.risk", "agents.planners", "agents.models"],
    "agents/tasks": [
        "support",
        "agents.tasks",
        "agents.risk",
        "agents.planners",
        "agents.models",
        "envs.datasheet",
    ],
    "baselines": ["support", "envs", "agents", "baselines"],
}


def imports(path):
    """Apart from those that only annotations need."""
    tree = ast.parse(path.read_text("utf-8"))
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_each_folder_imports_only_what_it_may(folder):
    allowed = tuple(f"srfgp.{name}." for name in MAY_IMPORT[folder])
    inner = [
        ROOT / other for other in MAY_IMPORT if other.startswith(f"{folder}/")
    ]  # with rules of their own
    paths = [path for path in (ROOT / folder).rglob("*.py") if not set(inner) & set(path.parents)]
    found = {(name, path.name) for path in paths for name in imports(path)}
    assert found
    assert not [
        item for item in found if item[0].startswith("srfgp") and not f"{item[0]}.".startswith(allowed)
    ]
    assert not [item for item in found if item[0].split(".")[0] in MAY_IMPORT]


def test_learning_agents_never_reach_into_the_env():
    assert not [
        path
        for path in (ROOT / "agents").rglob("*.py")
        if re.search(r"\.unwrapped|true_car", path.read_text("utf-8"))
    ]
