"""Reads the values of the axes that have a meaning."""

import re
from urllib.parse import unquote

from orchestrator.catalog.images import jetpack_of
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.stack import Requested
from orchestrator.catalog.versions import Sm
from orchestrator.errors import InputError
from orchestrator.matrix.model import Cell, Matrix
from orchestrator.matrix.spelling import NUMBERS, is_l4t, normalize

_IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]*(@sha256:[0-9a-f]{64})?")
_TORCH = re.compile(rf"(\d{{1,9}}\.{NUMBERS}(?:(?:a|b|rc|\.post|\.dev)\d+)*)(?:\+(?:cu(\d{{1,2}})(\d)|(cpu)))?")
_WHEEL = re.compile(rf"https?://\S+/torch-({NUMBERS})[^/+-]*(?:\+(?:cu(\d{{1,2}})(\d)|(cpu))?)?[^/]*\.whl(?:[#?]\S*)?")
_EXAMPLES = {"gcc": "12", "python": "3.11", "tensorrt": "10.3", "jetpack": "5.1.2"}


class AxisReader:
    """A cell's values in their one spelling. Each method gives None where the cell lacks the axis."""

    def __init__(self, matrix: Matrix, cell: Cell) -> None:
        self._matrix = matrix
        self._typed = cell.axes
        self._axes = {axis: normalize(axis, value) for axis, value in cell.axes.items()}

    def requested(self, catalog: Catalog) -> Requested:
        torch, torch_cuda, torch_url = self._torch()
        return Requested(
            image=self._image(),
            jetpack=self._jetpack(catalog),
            cuda=self._cuda(),
            gcc=self._version("gcc"),
            python=self._version("python"),
            torch=torch,
            torch_cuda=torch_cuda,
            torch_url=torch_url,
            tensorrt=self._version("tensorrt"),
            apex=self._axes.get("apex"),
            sm=self.sm(),
        )

    def sm(self) -> Sm | None:
        if (text := self._axes.get("sm")) is None:
            return None
        if sm := Sm.parse(text):
            return sm
        raise self.error("sm", "is not a compute capability. Write it like 9.0, 90 or sm_90.")

    def error(self, axis: str, problem: str) -> InputError:
        value = self._typed[axis]
        return InputError(f"{self._matrix.place_of(axis, value)}: {axis} {value!r} {problem}")

    def _version(self, axis: str) -> str | None:
        if (text := self._axes.get(axis)) is None:
            return None
        if axis == "python" and re.fullmatch(r"[23][0-9]{1,2}", text):
            raise self.error(axis, f"lacks its dot. Write {text[0]}.{text[1:]}.")
        if re.fullmatch(NUMBERS, text):
            return text
        raise self.error(axis, f"is not a version. Write it like {_EXAMPLES[axis]}.")

    def _image(self) -> str | None:
        text = self._axes.get("image")
        if text is None or _IMAGE.fullmatch(text):
            return text
        raise self.error("image", "is not an image name. Write it like nvidia/cuda:12.4.1-devel-ubuntu22.04.")

    def _jetpack(self, catalog: Catalog) -> str | None:
        """A release of L4T stands for its JetPack."""
        if not is_l4t(text := self._axes.get("jetpack", "")):
            return self._version("jetpack")
        if name := jetpack_of(catalog, text[1:]):
            return name
        raise self.error("jetpack", "is no release of L4T that the catalog knows. Write its JetPack, like 5.1.2.")

    def _cuda(self) -> str | None:
        if (text := self._axes.get("cuda")) is None:
            return None
        if match := re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,2})", text):
            return f"{int(match[1])}.{int(match[2])}"
        if match := re.fullmatch(r"(\d+\.\d+)\.\d+", text):
            raise self.error(
                "cuda", f"names an update. Write {match[1]}, which gets its last update, or name an exact `image`."
            )
        raise self.error("cuda", "is not a CUDA version. Write it like 12.4.")

    def _torch(self) -> tuple[str | None, str | None, str | None]:
        """The version, the CUDA that the value names, and the wheel's URL."""
        if (text := self._axes.get("torch")) is None:
            return None, None, None
        wheel = _WHEEL.fullmatch(unquote(text))
        if match := wheel or _TORCH.fullmatch(text):
            return match[1], f"{match[2]}.{match[3]}" if match[2] else match[4], text if wheel else None
        raise self.error(
            "torch", "is not a version or a wheel. Write it like 2.5.1, 2.4.1+cu124 or https://.../torch-2.1.0-....whl."
        )
