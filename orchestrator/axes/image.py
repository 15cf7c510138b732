"""The `image` axis. catalog/images.py says what an image's name tells about it."""

import re

from orchestrator.axes.base import Resolution, VerifiedElsewhere


class ImageAxis(VerifiedElsewhere):
    """The container image that a cell starts from."""

    name = "image"
    description = "Container images to build in."
    example = "nvidia/cuda:12.4.1-devel-ubuntu22.04"
    pattern = r"[A-Za-z0-9][A-Za-z0-9._:/-]*(@sha256:[0-9a-f]{64})?"
    noun = "an image name"
    verified_by = "A template that does not use it is refused, and `cuda` checks the toolkit that its tag names."

    def meaning(self, value: str) -> str:
        return re.sub(r"^(?:(?:index\.)?docker\.io/)?(?:library/)?", "", value).removesuffix(":latest")

    def planned(self, cell: Resolution) -> dict[str, object]:
        base = cell.stack.base.image
        if not base and cell.requested.own_base:
            base = "from the template"
        elif not cell.requested.has_image:
            base = "conda-forge"
        return {"base": base, "system": cell.stack.base.system}
