"""A pytest plugin that sorts the tests into tiers, and starts the longest files first.

A test is `slow` if it has one of `SLOW_MARKS`, or uses one of `SLOW_FIXTURES` or any fixture of ours that tests share.
Every other test is `quick`. It finds no engine and no network, so one that needs either cannot pass unmarked.
"""

import socket

import pytest

SLOW_MARKS = ("slow", "gpu", "torch")
SLOW_FIXTURES = {"local", "project", "exporter", "small_disk"}

# Workers take whole files. These go first, then the others with slow tests, which leaves short ones for the end.
LONGEST_FILES = (
    "runtimes/test_packages.py",
    "runtimes/test_apt_templates.py",
    "bisection/test_command.py",
    "scheduling/test_hosts.py",
    "compilers/test_cache.py",
    "execution/test_steps.py",
    "runtimes/test_docker.py",
    "scheduling/test_ray.py",
    "resilience/test_kills.py",
)

HINT = "This test is in the quick tier, which has no engine and no network. If it needs one, add @pytest.mark.slow."


def is_slow(item):
    fixtures = [each for stack in item._fixtureinfo.name2fixturedefs.values() for each in stack]
    shares = any(each.scope != "function" and each.func.__module__.startswith("tests.") for each in fixtures)
    return shares or any(map(item.get_closest_marker, SLOW_MARKS)) or not SLOW_FIXTURES.isdisjoint(item.fixturenames)


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker("slow" if is_slow(item) else "quick")
    longest = [config.rootpath / "tests" / name for name in LONGEST_FILES]
    slow = [item.path for item in items if item.get_closest_marker("slow")]
    ranks = {path: rank for rank, path in enumerate(dict.fromkeys([*longest, *slow]))}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(autouse=True)
def offline_if_quick(request, monkeypatch, tmp_path_factory):
    """The engine is a socket that does not exist, and the proxy a port of our own where nothing listens."""
    if request.node.get_closest_marker("slow"):
        return
    closed = socket.socket()
    request.addfinalizer(closed.close)
    closed.bind(("127.0.0.1", 0))
    proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
    for name, value in {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.getbasetemp()}/no-engine")
    request.node.add_report_section("setup", "tier", HINT)
