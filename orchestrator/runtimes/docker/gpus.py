"""The three ways in which an engine can hand out a GPU. Only trying them tells which one works."""

import re
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter

from docker.types import DeviceRequest
from docker.utils import version_gte

from orchestrator.errors import HostLost, InfrastructureError
from orchestrator.runtimes import gpus
from orchestrator.runtimes.docker.container import Container, GpuRequest
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.gpus import Gpu, GpuSurvey
from orchestrator.support.activity import Activity

RUNTIME, CDI, DEVICE_REQUEST = "the NVIDIA runtime", "CDI", "a device request"
_ALL = "all"

# A container sees these of its host's kernel, even with no GPU attached.
_ASK_KERNEL = "if [ -e /proc/driver/nvidia ] || [ -e /sys/module/nvidia ]; then echo loaded; fi"
# NVIDIA's images carry the libraries of a newer driver, which its toolkit prefers to the host's. Only cards for data
# centres accept them. Without them, the host's driver runs the code of any toolkit of its major version.
_COMPAT_FOLDER = "/usr/local/cuda/compat"
_REFUSES_COMPAT = re.compile(r"GeForce|TITAN|Quadro|RTX|NVIDIA T\d{3}")


def request(route: str, gpu: Gpu) -> GpuRequest:
    """What a container needs to run kernels on this GPU, and on no other."""
    return replace(
        _request_device(route, gpu.device or gpu.uuid),
        variables={"CUDA_VISIBLE_DEVICES": gpu.uuid} if gpu.comes_with_others else {},
        emptied_folder=_COMPAT_FOLDER if _REFUSES_COMPAT.search(gpu.model) else None,
    )


def _request_device(route: str, name: str) -> GpuRequest:
    if route == CDI:
        devices = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={name}"])
        return GpuRequest(host_options={"device_requests": [devices]})
    if route == RUNTIME:
        return GpuRequest(name, {"runtime": "nvidia"})
    which = {"count": -1} if name == _ALL else {"device_ids": [name]}
    return GpuRequest(name, {"device_requests": [DeviceRequest(driver="nvidia", capabilities=[["gpu"]], **which)]})


class _Refused(Exception):
    """The engine would not start a container that asked for a GPU."""


class GpuProbe:
    """Finds the host's GPUs. It looks once, unless an image could not be run: that says nothing of the host."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._settled: GpuSurvey | None = None
        self._by_image: dict[str, GpuSurvey] = {}

    def survey(self, base_image: Callable[[], str], activity: Activity) -> GpuSurvey:
        if self._settled:
            return self._settled
        if jetson := self._engine.host.jetson:
            if RUNTIME not in self._routes():
                return GpuSurvey(reason="Docker has no NVIDIA runtime")
            return GpuSurvey((jetson.gpu(RUNTIME),))
        image = base_image()
        with self._lock:
            if not self._settled and image not in self._by_image:
                activity.progress("looking for GPUs")
                self._by_image[image] = self._probe(image, activity)
            return self._settled or self._by_image[image]

    def _probe(self, image: str, activity: Activity) -> GpuSurvey:
        refusals: list[str] = []
        answers: list[GpuSurvey] = []
        for route in self._routes():
            try:
                survey = self._look(image, route, _ALL, activity)
            except _Refused as refusal:
                refusals.append(str(refusal))
                continue
            if found := self._attachable(image, route, survey, activity):
                survey = GpuSurvey(found)
                self._settled = gpus.visible_to_caller(survey) if self._engine.is_local else survey
                return self._settled
            answers.append(survey)
        refused = self._read_refusals(image, refusals, activity)
        worst = max([*answers, *refused], key=lambda survey: survey.broken, default=GpuSurvey())
        if self._engine.is_podman and not worst.broken:  # it starts a container even if it ignored the request
            worst = replace(worst, reason="Podman attached none; it needs version 5.4 and NVIDIA's CDI file")
        if not answers:
            self._settled = worst if worst.broken else replace(worst, reason="the Docker engine offers none")
        return self._settled or worst

    def _look(self, image: str, route: str, name: str, activity: Activity) -> GpuSurvey:
        """What a container sees that asks for a device."""
        with ExitStack() as stack:
            try:
                container = stack.enter_context(Container(self._engine, image, gpu=_request_device(route, name)))
            except HostLost:
                raise
            except InfrastructureError as error:
                raise _Refused(str(error)) from None
            try:
                return gpus.read_survey(container.output(gpus.QUERY, activity), route)
            except InfrastructureError as error:
                self._kernel_has_driver(image, activity)  # raises, if the image is at fault
                return gpus.read_survey(str(error), route)

    def _seen_with(self, image: str, route: str, name: str, activity: Activity) -> tuple[Gpu, ...]:
        try:
            return self._look(image, route, name, activity).gpus
        except _Refused:
            return ()

    def _attachable(self, image: str, route: str, survey: GpuSurvey, activity: Activity) -> tuple[Gpu, ...]:
        """The GPUs, each with the name that the route knows it by."""
        found = list(survey.gpus)
        for index in survey.without_slices:  # the toolkit's old hook attaches a slice only by name
            seen = self._seen_with(image, route, f"{index}:0", activity)
            found += [replace(gpu, index=index) for gpu in seen if gpu.card]
        if not found or (len(found) == 1 and route != CDI):
            return tuple(found)
        if len(found) == 1 and survey.gpus:
            return (replace(found[0], device=_ALL),)
        # A CDI file may name devices by UUID, by index or, under WSL, only as a whole. WSL never attaches just one.
        for name in (attrgetter("uuid"), attrgetter("position")):
            seen = self._seen_with(image, route, name(found[-1]), activity)
            if found[-1].uuid in (gpu.uuid for gpu in seen):
                return tuple(replace(gpu, device=name(gpu), comes_with_others=len(seen) > 1) for gpu in found)
        return tuple(replace(gpu, device=_ALL, comes_with_others=True) for gpu in survey.gpus)

    def _read_refusals(self, image: str, refusals: list[str], activity: Activity) -> list[GpuSurvey]:
        needs_kernel = any(gpus.read_refusal(message, kernel_has_driver=True).broken for message in refusals)
        has_driver = needs_kernel and self._kernel_has_driver(image, activity)
        return [gpus.read_refusal(message, kernel_has_driver=has_driver) for message in refusals]

    def _kernel_has_driver(self, image: str, activity: Activity) -> bool:
        """Also raises the image's or the engine's own error, which must not be put down to the driver."""
        with Container(self._engine, image) as container:
            return "loaded" in container.output(_ASK_KERNEL, activity)

    def _routes(self) -> list[str]:
        info, version = self._engine.info, self._engine.api.api_version
        routes = {
            RUNTIME: "nvidia" in (info.get("Runtimes") or {}),
            CDI: bool(info.get("CDISpecDirs")) or "Rootless" in info,  # only Podman says Rootless
            DEVICE_REQUEST: version_gte(version, "1.40"),
        }
        return [route for route, is_there in routes.items() if is_there]
