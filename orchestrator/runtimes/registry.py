"""Picks the runtime that `--runtime` names, and clears it for a run."""

from contextlib import suppress

from orchestrator.environments.recipe import Recipe
from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.runtimes.jetson import jetson_refusal
from orchestrator.runtimes.local.slots import clear_abandoned


# MERGED What a host can never run.
def refusal(runtime: str, host: Host, recipe: Recipe) -> str | None:
    if runtime == "docker":
        return jetson_refusal(recipe.stack.base, host.jetson, host.architecture)
    needs = {"an image": recipe.image, "a Dockerfile template": recipe.context, "TensorRT": recipe.stack.tensorrt}
    if need := next((name for name, needed in needs.items() if needed), None):
        return f"it needs {need}, and the local runtime has no containers. Run it where Docker answers."
    return None


def choose_runtime(name: str, *, refresh: bool = False) -> tuple[Runtime, str | None]:
    """The runtime, and what to tell the user if `auto` had to do without Docker."""
    from orchestrator.runtimes.local.runtime import LocalRuntime

    settings = read_settings()
    if name == "local":
        return LocalRuntime(settings, refresh=refresh), None

    from orchestrator.runtimes.docker.runtime import DockerRuntime

    try:
        return DockerRuntime(settings, refresh=refresh), None
    except InfrastructureError as fault:
        if name == "docker":
            raise
        return LocalRuntime(settings, refresh=refresh), f"{fault} Using the local runtime, with no containers."


def remove_leftovers(runtime: Runtime) -> None:
    """Those on this machine too, as the dead run may have had the other runtime."""
    for remove in (runtime.remove_leftovers, clear_abandoned):
        with suppress(InfrastructureError, OSError):  # the cells will meet the same fault, and report it
            remove()
