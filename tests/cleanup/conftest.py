import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Never the cache that other tests share."""
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDAMATRIX_CACHE_LIMIT", raising=False)
    return tmp_path / "cache"
