import pytest

from keima._native import convolution as native


@pytest.fixture(params=[lanes for lanes in (8, 16) if lanes <= native.QUANTISED_LANES])
def quantised_lanes(request, monkeypatch):
    """Each width of vectors in which this processor multiplies 16-bit integers."""
    monkeypatch.setattr(native, "LANES", request.param)
    monkeypatch.setattr(native, "QUANTISED_LANES", request.param)
