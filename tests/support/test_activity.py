import threading

from orchestrator.support.activity import deadline


def test_no_deadline_starts_no_thread():
    before = set(threading.enumerate())
    with deadline(None, print) as expired:
        assert set(threading.enumerate()) <= before
    assert not expired.is_set()


def test_a_deadline_calls_its_action():
    called = threading.Event()
    with deadline(0.01, called.set) as expired:
        called.wait()
    assert expired.is_set()
