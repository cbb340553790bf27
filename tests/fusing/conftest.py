import numpy as np
import pytest

from erased.fusing.session import Session


@pytest.fixture
def any_size(monkeypatch):
    """Small arrays are recorded as large ones are."""
    monkeypatch.setattr(Session, "least_elements", 1)
    monkeypatch.setattr(Session, "least_gain", -np.inf)
