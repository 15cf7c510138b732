"""Base images: finding or pulling them, and asking what they hold."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from docker.types import CancellableStream
from docker.utils import parse_repository_tag

from orchestrator.errors import Category, InfrastructureError, PullFailed
from orchestrator.runtimes.base import INSTALL_TIMEOUT
from orchestrator.runtimes.docker.container import Container, ContainerSpec
from orchestrator.runtimes.docker.engine import Engine, engine_error, translate_errors
from orchestrator.runtimes.docker.uploads import DOCKER_ARCHITECTURES
from orchestrator.support.activity import Activity, deadline
from orchestrator.support.cache import cache_folder, locked
from orchestrator.support.files import read_sealed, write_sealed
from orchestrator.support.hashing import digest
from orchestrator.support.once import Once
from orchestrator.support.retries import with_retries

_END = "cudamatrix: end of answer"
_REMEDIES = (
    "Check the tag, and `docker login` for a private image. NVIDIA deletes old tags: "
    "name a mirror's copy in `image`, or use the `cuda` axis, which needs no registry."
)
_OTHER_CPU = "Name an image for this host's CPU, or use a host of the image's kind."


class Images:
    """The base images of one run."""

    def __init__(self, engine: Engine, *, refresh: bool) -> None:
        self._engine = engine
        self._refresh = refresh
        self._ids: Once[str] = Once()

    def resolve(self, name: str, activity: Activity) -> str:
        """An image's id. It holds for the whole run, even if the tag moves."""
        return self._ids.get(name, lambda: self._fetch(name, activity))

    def _fetch(self, name: str, activity: Activity) -> str:
        image = self._engine.image(name)
        if not image or (self._refresh and image.get("RepoDigests")):
            activity.note(f"pulling {name}")
            with_retries(lambda: self._pull(name, activity), activity)
            image = self._engine.image(name)
        if not image:
            raise InfrastructureError(f"The pull of {name} gave no image.", Category.IMAGE_UNAVAILABLE, hint=_REMEDIES)
        host = self._engine.host.architecture
        if image["Architecture"] not in (host, DOCKER_ARCHITECTURES.get(host)):
            raise InfrastructureError(
                f"{name} is built for {image['Architecture']}, and this host is {host}.",
                Category.IMAGE_UNAVAILABLE,
                hint=_OTHER_CPU,
            )
        return str(image["Id"])

    def _pull(self, name: str, activity: Activity) -> None:
        repository, tag = parse_repository_tag(name)
        sizes: dict[str, tuple[int, int]] = {}
        try:
            with events(
                self._engine, lambda api: api.pull(repository, tag, stream=True, decode=True), activity
            ) as pull:
                for event in pull:
                    detail = event.get("progressDetail") or {}
                    if event.get("status") == "Downloading" and detail.get("total"):
                        sizes[event["id"]] = (detail.get("current", 0), detail["total"])
                        done, total = (sum(column) // 10**6 for column in zip(*sizes.values(), strict=True))
                        activity.progress(f"pulling {done} of {total} MB")
        except InfrastructureError as error:
            elsewhere = error.category in (Category.NETWORK, Category.DISK_FULL)
            remedies = _OTHER_CPU if "no matching manifest" in str(error) else _REMEDIES
            raise PullFailed(
                f"Cannot pull {name}. {error}",
                error.category if elsewhere else Category.IMAGE_UNAVAILABLE,
                hint=error.hint if elsewhere else remedies,
                transient=error.transient,
            ) from None


def ask_image(engine: Engine, image: str, script: str, activity: Activity) -> str:
    """What a script prints in the image with this id. Only a whole answer is kept."""
    key = digest(image, script, str(engine.host.jetson))
    path = cache_folder("answers") / f"{key}.json"
    with locked(key, activity):
        output = read_sealed(path)
        if not isinstance(output, str):
            with Container(engine, ContainerSpec(image)) as container:
                output = container.output(f"{script}; echo {_END}", activity)
            if _END in output:
                write_sealed(path, output)
    return output


@contextmanager
def events(engine: Engine, call: Callable[[Any], Iterable[Any]], activity: Activity) -> Iterator[Iterator[Any]]:
    """The events of a pull, a load or a build. The engine stops those only when its connection is dropped."""
    api = engine.api
    responses = []

    def keep(response: Any, **_: object) -> None:
        responses.append(response)
        activity.cancellation.check()

    def drop() -> None:
        for response in responses:
            CancellableStream(iter(()), response).close()

    def checked(stream: Iterable[Any]) -> Iterator[Any]:
        for event in stream:  # a failure arrives as an event, under HTTP 200
            message = (event.get("errorDetail") or {}).get("message") or event.get("error") or event.get("message")
            if message:
                raise engine_error(message)
            yield event

    api.hooks["response"].append(keep)
    try:
        with activity.cancellation.stopping(drop), deadline(INSTALL_TIMEOUT, drop), translate_errors():
            yield checked(call(api))
    finally:
        api.hooks["response"].remove(keep)
        for response in responses:
            response.close()
