import os

import pytest
from hypothesis import settings

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run in parallel

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Each form of the racing step is slow to compile. Two workers start on different ones, and share them.
FIRST = {
    "learner": ("test_racing", "test_wrapped_envs", "test_format_1", "test_compiling"),
    "driver": ("test_driver", "test_interface", "test_record", "test_library"),
    "known-car": ("test_known_car", "test_world_options"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    groups = {stem: group for group, stems in FIRST.items() for stem in stems}
    items.sort(key=lambda item: item.path.stem not in groups)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups.get(item.path.stem, item.path.stem)))
