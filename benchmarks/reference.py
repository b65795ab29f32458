"""Write docs/reference.md from the public names' own signatures and docstrings."""

import importlib
import inspect
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MODULES = (
    "envs",
    "agents",
    "agents.tasks",
    "agents.models",
    "agents.planners",
    "agents.risk",
    "agents.logs",
    "baselines",
)
INTRODUCTION = """# API reference

Every public class and function, with its arguments and its own description. `make reference` writes this
page from the source. A method is listed under the first class that has it.
"""


def public(module):
    package = importlib.import_module(f"srfgp.{module}")
    things = {name: getattr(package, name) for name in package.__all__}
    return {
        name: thing for name, thing in things.items() if inspect.isclass(thing) or inspect.isroutine(thing)
    }


def call(name, thing):
    """Its signature without types, which the source and an editor show better."""
    shown = [
        each.replace(annotation=each.empty)
        for key, each in inspect.signature(thing).parameters.items()
        if key != "self" and not key.startswith("_")
    ]
    return name + re.sub(r"<[^>]*>", "...", str(inspect.Signature(shown)))


def members(owner, listed):
    for base in owner.__mro__:
        if not base.__module__.startswith("srfgp.") or base in listed:
            continue
        listed.add(base)
        for name, member in vars(base).items():
            plain = isinstance(member, property)
            if not name.startswith("_") and (
                plain or inspect.isfunction(member) or isinstance(member, classmethod)
            ):
                yield name if plain else call(name, getattr(owner, name)), member.__doc__


def entry(name, thing, listed):
    yield f"### {name}\n\n```text\n{call(name, thing)}"
    if thing.__doc__ and not thing.__doc__.startswith(f"{name}("):  # as a dataclass makes up
        yield "\n" + inspect.cleandoc(thing.__doc__)
    yield "```\n"
    rows = [
        f"- `{head}` " + " ".join((text or "").split())
        for head, text in (members(thing, listed) if inspect.isclass(thing) else ())
    ]
    yield from [row.rstrip() for row in rows] + [""] * bool(rows)


def page():
    lines, listed = [INTRODUCTION], set()
    for module in MODULES:
        lines.append(f"## srfgp.{module}\n")
        for name, thing in sorted(
            public(module).items(), key=lambda item: len(getattr(item[1], "__mro__", ()))
        ):
            lines += entry(name, thing, listed)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
