import os

import pytest
from hypothesis import HealthCheck, settings

from erased._kernels.machine import TUNING

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
examples = int(os.environ.get("EXAMPLES", 0))
settings.register_profile("quick", max_examples=examples or 120, derandomize=True, **common)
settings.register_profile("long", max_examples=examples or 5000, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(params=["default", "eager"])
def thresholds(request):
    """Runs a test twice: as tuned, and with small jobs taking the threaded and streaming paths."""
    saved = TUNING.stream_bytes, TUNING.thread_cost
    if request.param == "eager":
        TUNING.stream_bytes, TUNING.thread_cost = 0, 1
    yield
    TUNING.stream_bytes, TUNING.thread_cost = saved
