import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from erased._kernels.runtime.machine import TUNING

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
examples = int(os.environ.get("EXAMPLES") or 0)
settings.register_profile("quick", max_examples=examples or 120, derandomize=True, **common)
settings.register_profile("long", max_examples=examples or 5000, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")


THRESHOLDS = {
    "default": {},
    "eager": {"stream_bytes": 0, "thread_cost": 1},
    "prefetching": {"cache_bytes": 0, "thread_cost": 100, "least_emitted": 0},
}


@pytest.fixture(params=THRESHOLDS)
def thresholds(request, monkeypatch):
    """Runs a test as tuned, and with small jobs threaded, streamed or prefetched."""
    for name, value in THRESHOLDS[request.param].items():
        monkeypatch.setattr(TUNING, name, value)
