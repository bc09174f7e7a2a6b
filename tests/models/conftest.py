import pytest

from evenhand.models.hosted import pacing


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_WAIT", dict.fromkeys(pacing.FIRST_WAIT, 0.0005))
