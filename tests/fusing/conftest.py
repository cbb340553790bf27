import pytest
from support import fuse_mode


@pytest.fixture
def checked():
    """Small work is put off too, and its arrays are poisoned meanwhile."""
    with fuse_mode("check"):
        yield
