import logging

import pytest
import torch

import erased as er
from erased.integrations.pytorch import run


@pytest.fixture
def any_size(monkeypatch):
    """No run is too small."""
    monkeypatch.setattr(run, "LEAST_OPS", 0)


@pytest.fixture
def left(caplog):
    """A function that gives what the last log line leaves to torch."""
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.INFO, "erased.torch")

    def last():
        line = [x for x in caplog.records if x.name == "erased.torch"][-1].message
        return line.partition("left to torch: ")[2].removesuffix("nothing")

    return last


@pytest.fixture
def plans(monkeypatch):
    """Each plan that is made."""
    made, compile_ = [], er.Program.compile

    def recording(*args, **options):
        made.append(compile_(*args, **options))
        return made[-1]

    monkeypatch.setattr(er.Program, "compile", recording)
    return made
