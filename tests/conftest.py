import pytest


@pytest.fixture(params=["best", "baseline"])
def simd(request, monkeypatch):
    """Runs a test at each vector level."""
    monkeypatch.setenv("CREDALUQ_SIMD", "baseline" if request.param == "baseline" else "")
