"""Saving for the racing task's small learners."""

import copy
from typing import Any, ClassVar


class Learned:
    """`learned` names the attributes that change as it observes. They hold numbers or lists of them."""

    learned: ClassVar[tuple[str, ...]]

    def state(self) -> dict[str, Any]:
        return {name: copy.copy(getattr(self, name)) for name in self.learned}

    def restore(self, state: dict[str, Any]) -> None:
        for name in self.learned:
            setattr(self, name, copy.copy(state[name]))
