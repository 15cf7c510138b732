from orchestrator.support.cache import cache_held, cache_held_exclusively, cache_use


def test_a_build_is_remembered_until_the_cache_is_held_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path))
    with cache_held():
        cache_use.has_built = True
        with cache_held(), cache_held_exclusively() as is_alone:
            assert (cache_use.has_built, is_alone) == (True, False)
    assert cache_use.has_built
    with cache_held():
        assert not cache_use.has_built
