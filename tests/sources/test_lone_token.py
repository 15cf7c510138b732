"""A token in the place of a URL's user is kept as a password is."""

import base64

from orchestrator.sources.git.source import GitSource
from tests.sources.repositories import QUIET
from tests.sources.server import PASSWORD

TOKEN = "tok_" + "a1B2c3" * 6


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def test_it_logs_in_and_is_on_no_command_line(repo, server, git_calls):
    class AcceptsToken(server.RequestHandlerClass):
        def do_GET(self):
            if self.headers.get("Authorization") == basic(f"{TOKEN}:"):
                self.headers.replace_header("Authorization", basic(f"reader:{PASSWORD}"))
            super().do_GET()

        do_POST = do_GET

    server.RequestHandlerClass = AcceptsToken
    commit = repo.commit({"a": "1"})
    assert GitSource(server.url(password=None).replace("://", f"://{TOKEN}@")).resolve("main", QUIET) == commit
    assert TOKEN not in repr(git_calls)
