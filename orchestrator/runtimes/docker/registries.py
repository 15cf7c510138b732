"""What an image's name says about its registry, and the caller's login there."""

from typing import Any

from docker import auth
from docker.errors import DockerException

from orchestrator.support.activity import Activity


def is_on_docker_hub(name: str) -> bool:
    return bool(auth.resolve_index_name(auth.split_repo_name(name)[0]) == auth.INDEX_NAME)


def login_for(name: str, activity: Activity) -> dict[str, Any]:
    """The caller's credentials for an image. A public one needs none, so a broken credential helper gives none."""
    try:
        return auth.load_config().resolve_authconfig(auth.split_repo_name(name)[0]) or {}
    except (DockerException, OSError, ValueError, KeyError) as error:  # the last two, if it prints something else
        activity.note(f"pulling with no login, as the credential helper in Docker's config.json failed: {error}")
        return {}
