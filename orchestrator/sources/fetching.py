"""One `git fetch`: its credentials, its limits, and what its failure means."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.faults import disk_full
from orchestrator.sources.git import GitFailure, Reply, network_environment, run_git
from orchestrator.support.activity import Activity
from orchestrator.support.redaction import url_secrets, without_credentials

_TIMEOUT_SECONDS = 2 * 3600
_STALL_LIMITS = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$FETCH_USER" "$FETCH_PASSWORD"; }; f"""

_NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object|invalid refspec", re.IGNORECASE)
_REFUSED = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied \(|Host key verification failed"
    r"|returned error: 40[134]|repository .*not found|does not appear to be a git repository|not exported"
    r"|is this a git repository|transport '.*' not allowed|find remote helper|strange (hostname|pathname)",
    re.IGNORECASE,
)
_CERTIFICATE = re.compile(r"certificate", re.IGNORECASE)
_OUTAGE = re.compile(
    r"Could not resolve|unable to look up|(Failed|unable|couldn't) (to )?connect|timed out|too slow|unreachable"
    r"|Connection (refused|reset|closed)|No route to host|returned error: (5\d\d|408|429)|RPC failed|early EOF"
    r"|hung up unexpectedly|unexpected disconnect|Empty reply|Recv failure|transfer closed|SSL_|gnutls_",
    re.IGNORECASE,
)


def check_url(url: str) -> None:
    """Refuse, without repeating it, a URL whose credentials could not be told from the rest."""
    if url.lower().startswith(("http://", "https://")):
        try:
            well_formed = urlsplit(url).port != 0 and not re.search(r"\s", urlsplit(url).netloc)
        except ValueError:
            well_formed = False
        if not well_formed:
            raise InfrastructureError(
                "A git URL is malformed. Check its host and port, and percent-encode any password (%2F for /).",
                Category.DEPENDENCY,
            )


def fetch(git_dir: Path, url: str, refspecs: Sequence[str], activity: Activity, *, unshallow: bool = False) -> Reply:
    environment = _STALL_LIMITS | network_environment()
    # Objects that stay in one pack arrive all at once, so a commit is never there without its files.
    settings = ["fetch.unpackLimit=1", "core.logAllRefUpdates=false"]
    target = url
    if url.lower().startswith(("http://", "https://")) and _holds_secret(parts := urlsplit(url)):
        # Left in the URL, the password would show in the process list, and a helper such as `store` would save it.
        target = without_credentials(url)
        site = f"{parts.scheme}://{urlsplit(target).netloc}"
        settings += ["credential.helper=", f"credential.{site}.helper={_CREDENTIAL_HELPER}"]
        environment |= {"FETCH_USER": unquote(parts.username or ""), "FETCH_PASSWORD": unquote(parts.password or "")}
    command = [
        f"--git-dir={git_dir}",
        *(part for setting in settings for part in ("-c", setting)),
        *("fetch", "--progress", "--prune", "--no-tags", "--no-recurse-submodules", "--update-shallow"),
        *(["--unshallow"] if unshallow else []),
        *("--", target, *refspecs),
    ]
    try:
        return run_git(command, git_dir, environment, activity, timeout=_TIMEOUT_SECONDS, secrets=url_secrets(url))
    finally:
        (git_dir / "FETCH_HEAD").unlink(missing_ok=True)


def _holds_secret(url: SplitResult) -> bool:
    """A password, or a token in the place of a user. A user's own name is left for their credential helper."""
    return url.password is not None or bool(re.fullmatch(r"[\w-]{32,}", url.username or ""))


def was_found(reply: Reply, url: str) -> bool:
    """Whether the server had what was asked for. Any other failure is raised."""
    if reply.exit.ok:
        return True
    if reply.out_of_space:
        raise disk_full()
    problem = f"Cannot fetch {without_credentials(url)}: {reply.complaint}\n"
    if reply.exit.timed_out:
        raise InfrastructureError(
            f"{problem}It did not finish in {_TIMEOUT_SECONDS // 60} minutes. Clone it yourself, and give the path.",
            Category.NETWORK,
        )
    if _NO_SUCH_REF.search(reply.complaint):
        return False
    if _REFUSED.search(reply.complaint):
        raise InfrastructureError(
            f"{problem}Check the URL, and that `git ls-remote` can read it without a prompt.", Category.DEPENDENCY
        )
    # Git's own words only: the URL that it quotes may contain anything.
    reason = re.sub(r"'\S+://\S*'", "", reply.complaint)
    if _CERTIFICATE.search(reason):
        raise InfrastructureError(f"{problem}Give git the right CA bundle, in GIT_SSL_CAINFO.", Category.NETWORK)
    if _OUTAGE.search(reason):
        raise InfrastructureError(
            f"{problem}Check the network and any proxy, then run again.", Category.NETWORK, transient=True
        )
    raise GitFailure(f"{problem}Check that `git clone` works with this URL.")
