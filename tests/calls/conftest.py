import pytest


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    from mcr.models.sending import sender

    monkeypatch.setattr(sender.BACKOFF, "max", 0.005)
    monkeypatch.setattr("mcr.models.sending.pacing.FIRST_PAUSE", 0.001)
    monkeypatch.setattr("mcr.models.batch.job.FIRST_POLL", 0.005)
