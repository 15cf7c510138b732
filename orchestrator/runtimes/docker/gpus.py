"""The three ways in which an engine can hand out a GPU. Only trying them tells which one works."""

import threading
from collections.abc import Callable
from dataclasses import replace

from docker.types import DeviceRequest
from docker.utils import version_gte

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes import gpus
from orchestrator.runtimes.docker.container import Container, GpuRequest
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.gpus import Gpu, GpuSurvey
from orchestrator.support.activity import Activity

RUNTIME, CDI, DEVICE_REQUEST = "the NVIDIA runtime", "CDI", "a device request"


def request(route: str, gpu: Gpu | None) -> GpuRequest:
    """One GPU by a route, or all of them."""
    if route == CDI:
        device = f"nvidia.com/gpu={gpu.index if gpu else 'all'}"
        return GpuRequest(host_options={"device_requests": [DeviceRequest(driver="cdi", device_ids=[device])]})
    visible = gpu.uuid if gpu else "all"
    if route == RUNTIME:
        return GpuRequest(visible, {"runtime": "nvidia"})
    devices = DeviceRequest(
        driver="nvidia", capabilities=[["gpu"]], count=0 if gpu else -1, device_ids=[gpu.uuid] if gpu else []
    )
    return GpuRequest(visible, {"device_requests": [devices]})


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
        refusals: list[GpuSurvey] = []
        answers: list[GpuSurvey] = []
        for route in self._routes():
            started = False
            try:
                with Container(self._engine, image, gpu=request(route, None)) as container:
                    started = True
                    survey = gpus.read_survey(container.output(gpus.QUERY, activity), route)
            except InfrastructureError as error:
                survey = gpus.read_survey(str(error), route)
                if started or survey.broken:
                    with Container(self._engine, image):
                        pass  # raises the image's or the engine's own error, which must not be put down to the driver
            if survey.gpus:
                self._settled = gpus.visible_to_caller(survey) if self._engine.is_local else survey
                return self._settled
            (answers if started else refusals).append(survey)
        worst = max([*answers, *refusals], key=lambda survey: survey.broken, default=GpuSurvey())
        if not answers:
            self._settled = worst if worst.broken else replace(worst, reason="the Docker engine offers none")
        return self._settled or worst

    def _routes(self) -> list[str]:
        info, version = self._engine.info, self._engine.api.api_version
        routes = {
            RUNTIME: "nvidia" in (info.get("Runtimes") or {}),
            CDI: bool(info.get("CDISpecDirs")) or "Rootless" in info,  # only Podman says Rootless
            DEVICE_REQUEST: version_gte(version, "1.40"),
        }
        return [route for route, is_there in routes.items() if is_there]
