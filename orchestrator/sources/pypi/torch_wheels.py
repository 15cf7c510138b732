"""The wheels of torch that pip's index and torch's own have, and what is inside one."""

import re
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import Version

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.pypi.index import Index, ReleaseFile
from orchestrator.sources.pypi.source import IndexSettings
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, scratch_folder
from orchestrator.support.disks import translate_disk_errors
from orchestrator.support.files import read_sealed, write_sealed
from orchestrator.support.hashing import digest

_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class WheelContent:
    """What a wheel of torch says of itself."""

    name: str  # that its file should have
    cuda: str | None


class TorchWheels:
    """Looks up torch's wheels for Linux, with the caller's pip settings."""

    def __init__(self, settings: IndexSettings, torch_index: str, activity: Activity) -> None:
        self._settings, self._torch_index, self._activity = settings, torch_index, activity
        self._default = Index("torch", settings.variables, settings.ca_bundle)

    def in_default_index(self) -> list[ReleaseFile]:
        return _for_linux(self._default.files(self._activity))

    def in_folders(self, folders: Sequence[str]) -> list[ReleaseFile]:
        """Those in these folders of torch's index, which need not exist."""
        urls = [f"{self._torch_index}/{folder}" for folder in folders]
        variables = {**self._settings.variables, "PIP_EXTRA_INDEX_URL": " ".join(urls), "PIP_NO_INDEX": ""}
        index = Index("torch", variables, self._settings.ca_bundle)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            try:
                pages = list(pool.map(lambda url: index.files_in(url, self._activity), urls))
            except KeyboardInterrupt:
                self._activity.cancellation.cancel()
                raise
        return _for_linux([file for page in pages for file in page])

    def content_at(self, url: str) -> WheelContent:
        address = urlsplit(url)
        hashes = dict(re.findall(r"(\w+)=(\w+)", address.fragment))
        return self.content(ReleaseFile(Path(address.path).name, url, Version("0"), False, False, hashes))

    def content(self, file: ReleaseFile) -> WheelContent:
        """Downloads the wheel, the first time that it is asked about."""
        with translate_disk_errors():
            record = cache_folder("sources", "releases") / f"{digest('wheel', file.url, file.hashes)}.json"
            if fields := read_sealed(record):
                return WheelContent(*fields)
            with scratch_folder() as folder:
                self._default.download(file, folder / "wheel", self._activity)
                content = _read(folder / "wheel", file.name)
            write_sealed(record, astuple(content))
            return content


def _for_linux(files: Sequence[ReleaseFile]) -> list[ReleaseFile]:
    return [file for file in files if re.search(r"(linux[^-]*|-any)\.whl$", file.name) and not file.yanked]


def _read(path: Path, shown: str) -> WheelContent:
    texts = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as wheel:
            wanted = re.compile(r"torch/version\.py|torch-[^/]+\.dist-info/(METADATA|WHEEL)")
            names = filter(wanted.fullmatch, wheel.namelist())
            texts = {Path(name).name: wheel.read(name).decode(errors="replace") for name in names}
    version = re.search(r"^Version: (\d+\.\d[\w.+]*)\s*$", texts.get("METADATA", ""), re.MULTILINE)
    tag = re.search(r"^Tag: ([\w.-]+)\s*$", texts.get("WHEEL", ""), re.MULTILINE)
    if not (version and tag):
        raise InfrastructureError(f"{shown} is not a wheel of torch.", Category.DEPENDENCY)
    cuda = re.search(r"""^cuda\b[^=\n]*= *['"](\d+\.\d+)""", texts.get("version.py", ""), re.MULTILINE)
    return WheelContent(f"torch-{version[1]}-{tag[1]}.whl", cuda[1] if cuda else None)
