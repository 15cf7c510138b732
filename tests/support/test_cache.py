from orchestrator.support.cache import cache_held, cache_held_exclusively, visit


def test_a_build_is_remembered_until_the_cache_is_held_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path))
    with cache_held():
        visit.has_built = True
        with cache_held(), cache_held_exclusively() as is_alone:
            assert (visit.has_built, is_alone) == (True, False)
    assert visit.has_built
    with cache_held():
        assert not visit.has_built
