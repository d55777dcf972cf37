import pytest

from ampverify.studies.pipeline import Pipeline


@pytest.fixture
def skip_gate(monkeypatch):
    """The gate takes seconds, and most solvers in these tests are not AMP."""
    monkeypatch.setattr(Pipeline, "_run_gate", lambda *_: [])
