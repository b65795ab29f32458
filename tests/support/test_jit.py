"""The compile cache and Numba's plumbing, on a tiny package in fresh processes."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "constants": "GAIN = 2\n",
    "helpers": """
from srfgp.scratch.constants import GAIN
from srfgp.support.jit import formula

@formula
def scaled(x):
    return GAIN * x
""",
    "main": """
from typing import NamedTuple
from srfgp.scratch.helpers import scaled
from srfgp.support.jit import direct, kernel

@kernel
class Stage(NamedTuple):
    offset: int

    def cost(self, x):
        return scaled(x) + self.offset

@direct()
def total(stage, x):
    return stage.cost(x)
""",
}
IMPORT = "from srfgp.scratch.main import Stage, total\n"
CALL = "print(total(Stage(1), 10), 'cached' if total.stats.cache_hits else 'compiled')"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "srfgp" / "scratch"
    folder.mkdir(parents=True)
    for name, text in SOURCES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, code=IMPORT + CALL, **variables):
    code = f"import srfgp; srfgp.__path__ = [*srfgp.__path__, {str(package.parent)!r}]\n{code}"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(package / "cache")} | variables
    result = subprocess.run([sys.executable, "-Bc", code], env=variables, capture_output=True, text=True)
    assert not result.returncode, result.stderr
    return result.stdout.strip()


def test_the_cache_is_used_until_an_imported_constant_or_the_processor_changes(package):
    assert [run(package), run(package)] == ["21 compiled", "21 cached"]
    assert run(package, NUMBA_CPU_FEATURES="") == "21 compiled"
    (package / "constants.py").write_text("GAIN = 3\n")
    assert run(package) == "31 compiled"


def test_an_edit_between_import_and_first_call_leaves_no_stale_code(package):
    edit = f"open({str(package / 'constants.py')!r}, 'w').write('GAIN = 3')\n"
    assert [run(package, IMPORT + edit + CALL), run(package)] == ["21 compiled", "31 compiled"]


def test_an_emptied_index_is_rebuilt(package):
    run(package)
    (index,) = package.rglob("*.nbi")
    index.write_bytes(b"")
    assert [run(package), run(package)] == ["21 compiled", "21 cached"]


def test_numba_disable_jit_leaves_our_code_compiled_and_the_users_plain(package):
    code = """
import numba, numpy as np
from srfgp.support.simd import load, total as lanes_total
from srfgp.support.jit import compiled
print(compiled()(lambda x: lanes_total(load(x, 0, 4)))(np.ones(4)), type(numba.njit(lambda: 0)).__name__)
"""
    assert run(package, IMPORT + CALL + code, NUMBA_DISABLE_JIT="1") == "21 compiled\n4.0 function"


def test_a_users_named_tuple_keeps_a_field_that_a_kernel_has_as_a_method(package):
    code = """
import collections, numba
print(numba.njit(lambda item: item.cost + 1)(collections.namedtuple("Item", "cost")(4)))
"""
    assert run(package, IMPORT + CALL + code) == "21 compiled\n5"
