"""The commands that install Python packages, the same for every runtime. They suit any POSIX shell and Python 2.7."""

import re
import shlex
from collections.abc import Sequence

from packaging.utils import canonicalize_name

from orchestrator.catalog.stack import TorchWheel
from orchestrator.environments import mirrors

ANY_PYTHON = '"$(command -v python3 || echo python)"'

# The variable in which a runtime gives pip a cache. Without it, as in an export, pip keeps none.
CACHE_OPTION = "CUDAMATRIX_PIP_CACHE"

# What building an extension against torch takes, with no build isolation.
_BUILD_TOOLS = ("numpy", "setuptools", "wheel", "packaging", "ninja")
_AND = " \\\n && "


class Installs:
    """The commands for one cell. `python` is a shell word, and `pip` holds the arguments of `environment.pip`."""

    def __init__(self, python: str, wheel: TorchWheel | None, pip: Sequence[str]) -> None:
        self._python = python
        self._wheel = wheel
        self._pip = pip
        self._install = f'{python} -m pip install "${{{CACHE_OPTION}:---no-cache-dir}}"'

    @property
    def torch(self) -> str:
        wheel = self._wheel
        if not wheel or wheel.origin == "image":
            return ""
        requirement = shlex.quote(wheel.requirement)
        limited = {_name(each) for each in wheel.needs}
        tools = shlex.join([*wheel.needs, *(tool for tool in _BUILD_TOOLS if tool not in limited)])
        index = f"{mirrors.in_shell(mirrors.JETSON_INDEX if wheel.origin == 'jetson' else mirrors.TORCH_INDEX)}/"
        folder = index + shlex.quote(wheel.folder)
        # Where a build has no suffix, only leaving out the default index keeps pip from taking that one's.
        alone = {
            "plain": f"--no-index --find-links {folder}/torch_stable.html",
            "jetson": f"--index-url {folder}",
        }.get(wheel.origin)
        beside = {
            "links": f" --find-links {index}torch_stable.html",
            "index": f" --extra-index-url {folder}",
        }.get(wheel.origin, "")
        first = [f"{self._install} --no-deps {alone} {requirement}"] if alone else []
        return _AND.join([self._renew_pip, *first, f"{self._install}{beside} {requirement} {tools}"])

    @property
    def packages(self) -> str:
        """Installs `environment.pip`. torch and its limits are named again, so that no dependency replaces them."""
        if not self._pip:
            return ""
        wheel = self._wheel
        own = set(map(_name, self._pip))
        pinned = [wheel.requirement] if wheel and wheel.origin not in ("image", "url") else []
        kept = [each for each in (*pinned, *(wheel.needs if wheel else ())) if _name(each) not in own]
        return _AND.join([self._renew_pip, f"{self._install} {shlex.join([*self._pip, *kept])}"])

    @property
    def apex(self) -> str:
        """Builds apex, in its checkout. Its setup.py takes these flags in every version; pip does not pass them on."""
        return _AND.join(
            [
                f"{self._python} setup.py bdist_wheel --cpp_ext --cuda_ext",
                "ls build/lib*/*.so",
                f"{self._python} -m pip install --no-cache-dir --no-deps --force-reinstall dist/*.whl",
            ]
        )

    @property
    def _renew_pip(self) -> str:
        """Renews an old pip. It cannot read today's wheels, and before 9 would take packages for a newer Python."""
        is_old = f'case "$({self._python} -m pip --version)" in "pip "?.*|"pip 1"?.*|"pip 20."[012]*)'
        return f"{is_old} {self._install} pip==20.3.4;; esac"


def _name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])
