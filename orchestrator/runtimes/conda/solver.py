"""Chooses conda-forge packages once, remembers the choice, and installs it."""

import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from orchestrator.axes.base import Addition
from orchestrator.axes.cuda import DRIVER_STUB, OLDEST_WHEELS, OPTIONAL_PACKAGES, SUBSTITUTES, is_toolkit_part
from orchestrator.catalog.versions import major, series
from orchestrator.environments.toolchain import BASE_GLIBC, BASE_TOOLS, Toolchain
from orchestrator.errors import Category, InfrastructureError
from orchestrator.runtimes.base import INSTALL_TIMEOUT
from orchestrator.runtimes.host_settings import HostSettings
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, mark_used, scratch_folder
from orchestrator.support.files import read_cached_json, remove_tree, write_json
from orchestrator.support.hashing import digest, file_digest
from orchestrator.support.once import Once
from orchestrator.support.processes import run_process
from orchestrator.support.retries import with_retries

if TYPE_CHECKING:
    from orchestrator.runtimes.conda.wheels import ToolkitWheels

_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}

# Earlier releases do not understand the flags that torch gives nvcc.
_CCACHE = "ccache>=4.12.3"
_OLDEST_GLIBC = "2.17"
# A host with no way to conda-forge must not wait for it on every run.
_CCACHE_PAUSE_SECONDS = 3600

# NVIDIA's layout, which builds expect. conda-forge spreads the toolkit over the prefix.
_TOOLKIT_PROGRAMS = (
    *("__nvcc*", "bin2c", "compute-sanitizer", "crt", "cu++filt", "cuda*", "cuobjdump", "fatbinary", "ncu*", "nsys*"),
    *("nvcc*", "nvdisasm", "nvlink", "nvprof", "nvprune", "ptxas", "tileiras"),
)
_CUDA_HOME = Addition(
    links={
        "cuda/": ("nvvm", "targets", "targets/*-linux/include"),
        "cuda/bin/": tuple(f"bin/{name}" for name in _TOOLKIT_PROGRAMS),
        "cuda/lib64": ("targets/*-linux/lib",),
    }
)
# CMake takes that folder for the toolkit. Its link to nvcc works only with nvcc's own files beside it.
_IN_THE_TARGETS_FOLDER = {
    "bin/nvcc.profile": "../../../bin/nvcc.profile",
    "bin/crt": "../../../bin/crt",
    "lib64": "lib",
}

# Since glibc 2.34 these are part of libc, so many builds no longer name them. This ends libc's linker script.
_MERGED_INTO_LIBC = "GROUP ( AS_NEEDED ( {} ) )\n".format(
    " ".join(f"/lib64/lib{name}" for name in ("dl.so.2", "pthread.so.0", "rt.so.1", "util.so.1", "anl.so.1"))
)

# What conda-gcc-specs adds to the builds of GCC that come with it, which those before 13 do not. Without it the
# compiler's version would decide whether `-lcuda` links, and whether the toolchain's headers are found.
_GCC_SPECS = """\
*cpp_options:
+ -idirafter {prefix}/include

*cc1_options:
+ -idirafter {prefix}/include

*link:
+ -disable-new-dtags

*link_libgcc:
+ %{{!static:-rpath-link {prefix}/lib}} -L {prefix}/lib/stubs -L {prefix}/lib

"""


@dataclass(frozen=True)
class Lock:
    """Exact packages, as their index records."""

    packages: tuple[dict[str, Any], ...]
    additions: tuple[Addition, ...] = ()  # those that put links or scripts among their files
    wheels: tuple[dict[str, Any], ...] = ()  # the toolkit, where conda-forge lacks it
    merges_libc: bool = False  # whether programs link as they do on a current system

    @property
    def digest(self) -> str:
        files = sorted((package["fn"], package.get("sha256")) for package in (*self.packages, *self.wheels))
        has_toolkit = any(is_toolkit_part(package["name"]) for package in self.packages)
        additions = (*([_CUDA_HOME] if has_toolkit else []), *self.additions)
        merged = [_MERGED_INTO_LIBC] if self.merges_libc else []
        specs = [_GCC_SPECS] if self.lacks_gcc_specs else []
        return digest(files, *((addition.links, addition.scripts) for addition in additions), *merged, *specs)

    @property
    def lacks_gcc_specs(self) -> bool:
        names = {package["name"] for package in self.packages}
        return "gcc" in names and "conda-gcc-specs" not in names

    @property
    def versions(self) -> dict[str, str]:
        versions = {f"conda:{package['name']}": package["version"] for package in self.packages}
        return versions | {f"toolkit:{wheel['name']}": wheel["version"] for wheel in self.wheels}

    def needed_by(self, specs: Sequence[str]) -> "Lock":
        """The packages that these specs name, and all that those depend on."""
        others = {package["name"]: package for package in self.packages}
        pending = list(specs)
        while pending:
            pending += others.pop(_name_in(pending.pop()), {}).get("depends", ())
        return Lock(tuple(package for package in self.packages if package["name"] not in others))


@dataclass(frozen=True)
class SharedParts:
    """The parts of a toolchain that are installed apart from the rest, so that other toolchains can share them."""

    python: Lock  # torch is installed with only this
    toolkit: Lock
    python_packages: tuple[str, ...]  # in the rest. They take the place of those that came with torch

    @staticmethod
    def of(toolchain: Toolchain, lock: Lock) -> "SharedParts | None":
        """None where the rest brings a Python or a torch, which decides where torch goes or whether it is needed."""
        python = lock.needed_by(toolchain.shared_python)
        rest = {each["name"]: each.get("depends", ()) for each in lock.packages if each not in python.packages}
        if "python" in rest or "pytorch" in rest:
            return None
        toolkit = (each for each in lock.needed_by(toolchain.shared_toolkit).packages if is_toolkit_part(each["name"]))
        python_packages = sorted(name for name, needs in rest.items() if "python" in map(_name_in, needs))
        return SharedParts(python, Lock(tuple(toolkit)), tuple(python_packages))


class CondaForge:
    """The packages of conda-forge for one kind of processor."""

    def __init__(self, architecture: str, settings: HostSettings, *, refresh: bool) -> None:
        self._architecture = architecture
        self._settings = settings
        self._refresh = refresh
        self._locks: Once[Lock] = Once()

    def base(self, activity: Activity, glibc: str = BASE_GLIBC) -> Lock:
        return self._solve([*BASE_TOOLS, self._sysroot(glibc)], glibc, activity)

    def toolchain(self, toolchain: Toolchain, glibc: str, activity: Activity, *, for_image: bool = False) -> Lock:
        """A toolchain's packages. What it builds must load, so its sysroot is no newer than the C library there.

        For an image it links as that image does. Elsewhere the old C library is our choice, and must not show.
        """
        specs = [*toolchain.host_specs, *toolchain.extra, *([self._sysroot(glibc)] if toolchain.has_compiler else [])]
        # A GCC that nvcc's packages forbid is still installed, and nvcc has the last word.
        together, apart = (specs, toolchain.cuda_specs) if toolchain.gcc else (specs + toolchain.cuda_specs, [])
        cuda, update = toolchain.cuda, next(filter(None, (each.update for each in toolchain.additions)), None)

        def choose() -> list[dict[str, Any]]:
            # With a later build of Python, or of any library that it needs, torch would be installed again.
            python = self._solve(toolchain.shared_python, glibc, activity).packages if toolchain.shared_python else ()
            try:
                return self._choose(together, apart, glibc, activity, update, python)
            except InfrastructureError as error:
                if error.category is not Category.DEPENDENCY or not cuda or major(cuda) < OLDEST_WHEELS:
                    raise
                activity.note(f"{error} Trying NVIDIA's wheels for the toolkit.")
                return self._choose_with_wheels(update or cuda, together + apart, glibc, activity, python)

        lock = self._stored(
            (together, apart, glibc, *filter(None, [update, toolchain.shared_python])), choose, activity
        )
        additions = tuple(each for each in toolchain.additions if each.links or each.scripts)
        return replace(lock, additions=additions, merges_libc=toolchain.has_compiler and not for_image)

    def tool(self, spec: str, glibc: str, activity: Activity) -> Lock:
        return self._solve([spec], glibc, activity)

    def install(
        self, lock: Lock, target: Path, activity: Activity, seen_at: str | None = None, below: Sequence[Lock] = ()
    ) -> None:
        """Install into a new folder. `seen_at` is where that will be when its programs run, if not at `target`.

        The folder is to be laid over the installed parts `below`, and so lacks the files that they have.
        """
        self.unpack(lock, target, activity, seen_at)
        theirs = {path: _identity(path) for part in below for path in _files_of(part, target)}
        if lock.wheels:
            self._wheels().install(lock.wheels, target, activity)
        if any(target.glob("targets/*-linux")):
            _make_cuda_home(target)
        for addition in lock.additions:
            _add_files(addition, target)
        if lock.merges_libc:
            _merge_libc(target)
        if lock.lacks_gcc_specs:
            for specs in target.glob("lib/gcc/*/*/specs"):  # it includes the other, if that is there
                specs.with_name("conda.specs").write_text(_GCC_SPECS.format(prefix=seen_at or target))
        _trim(target)
        _remove_files([path for path, identity in theirs.items() if _identity(path) == identity], target)

    def unpack(self, lock: Lock, target: Path, activity: Activity, seen_at: str | None) -> None:
        """Install only the conda packages, as any of conda's installers would."""

        def attempt() -> None:
            remove_tree(target)
            self._run_worker({"packages": lock.packages, "target": str(target), "seen_at": seen_at}, activity)

        activity.note("installing " + " ".join(sorted(f"{each['name']}={each['version']}" for each in lock.packages)))
        folders = [_folder_of(package["fn"]) for package in lock.packages]
        with locked("conda packages", activity, "another download"):
            for folder in folders:
                if folder.exists() and not _is_intact(folder):  # the installer would trust it
                    remove_tree(folder)
                    folder.with_name(f"{folder.name}.lock").unlink(missing_ok=True)
            with_retries(attempt, activity)
        for folder in folders:
            mark_used(folder)

    def ccache_folder(self, activity: Activity) -> Path:
        """The folder with bin/ccache, and the libraries that this finds from its own path."""
        folder = cache_folder("ccache") / self._architecture
        refusal = folder.with_suffix(".json")
        with locked(f"ccache {self._architecture}", activity):
            if (folder / "bin/ccache").is_file():
                return folder
            if (message := read_cached_json(refusal)) and time.time() - refusal.stat().st_mtime < _CCACHE_PAUSE_SECONDS:
                raise InfrastructureError(str(message))
            try:
                with scratch_folder() as scratch:
                    self.install(self.tool(_CCACHE, _OLDEST_GLIBC, activity), scratch / "prefix", activity)
                    # The program goes last, as its presence says that the folder is whole.
                    for path in (*scratch.glob("prefix/lib/*.so*"), scratch / "prefix/bin/ccache"):
                        os.renames(path, folder / path.relative_to(scratch / "prefix"))
            except InfrastructureError as error:
                write_json(refusal, str(error))
                raise
        return folder

    def _sysroot(self, glibc: str) -> str:
        return f"sysroot_{self._platform}<={glibc}"

    @property
    def _platform(self) -> str:
        if self._architecture not in _PLATFORMS:
            raise InfrastructureError(f"conda-forge has no packages for {self._architecture}.", hint="Name an `image`.")
        return _PLATFORMS[self._architecture]

    def _wheels(self) -> "ToolkitWheels":
        from orchestrator.runtimes.conda.wheels import ToolkitWheels  # late, as few runs need an HTTP client

        return ToolkitWheels(self._architecture, self._settings)

    def _solve(self, specs: Sequence[str], glibc: str, activity: Activity) -> Lock:
        return self._stored((specs, [], glibc), partial(self._choose, specs, [], glibc, activity), activity)

    def _stored(
        self, request: Sequence[object], choose: Callable[[], list[dict[str, Any]]], activity: Activity
    ) -> Lock:
        """The stored choice for a request, or a new one."""
        key = digest(*request, self._platform)

        def solve() -> Lock:
            path = cache_folder("conda", "locks") / f"{key}.json"
            with locked(key, activity):
                packages = None if self._refresh else read_cached_json(path)
                if not _is_lock(packages) or _mixes_releases(packages or ()):
                    activity.progress("choosing packages")
                    packages = choose()
                    write_json(path, packages)
            wheels = tuple(each for each in packages or () if each["fn"].endswith(".whl"))
            return Lock(tuple(each for each in packages or () if each not in wheels), wheels=wheels)

        return self._locks.get(key, solve)

    def _choose_with_wheels(
        self, cuda: str, specs: Sequence[str], glibc: str, activity: Activity, preferred: Sequence[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """The toolkit's parts as wheels. What is built for CUDA, such as cuDNN, may be for any of its major version."""
        parts = [spec for spec in specs if is_toolkit_part(spec) and not spec.startswith(DRIVER_STUB)]
        rest = [spec for spec in specs if spec not in parts and not spec.startswith("cuda-version")]
        packages = self._choose([*rest, f"cuda-version={major(cuda)}"], [], glibc, activity, preferred=preferred)
        return packages + self._wheels().choose(cuda, parts, activity)

    def _choose(
        self,
        specs: Sequence[str],
        apart: Sequence[str],
        glibc: str,
        activity: Activity,
        update: str | None = None,
        preferred: Sequence[dict[str, Any]] = (),
    ) -> list[dict[str, Any]]:
        """`apart` are solved on their own if they cannot be with the rest. `update` is that of the toolkit's parts."""
        request = {"specs": specs, "apart": apart, "glibc": glibc, "update": update, "preferred": preferred}
        try:
            return with_retries(lambda: self._run_worker(request, activity), activity)
        except InfrastructureError as error:
            optional = [name for name in OPTIONAL_PACKAGES if name in (*specs, *apart)]
            absent = [name for name in optional if f"of: {name} " in str(error)]
            if not absent:
                raise
        activity.note(f"this release of CUDA has no {absent[0]}")
        rest, others = ([spec for spec in listed if spec not in absent] for listed in (specs, apart))
        packages = self._choose(rest, others, glibc, activity, update, preferred)
        if substitutes := [SUBSTITUTES[name] for name in absent if name in SUBSTITUTES]:
            names = {each["name"] for each in packages}
            packages += [each for each in self._choose(substitutes, [], glibc, activity) if each["name"] not in names]
        return packages

    def _run_worker(self, request: dict[str, Any], activity: Activity) -> list[dict[str, Any]]:
        request |= {"channel": _channel(), "platform": self._platform, "cache": str(cache_folder("conda"))}
        packages: list[dict[str, Any]] = []
        pending = bytearray()
        stderr = bytearray()

        def read(chunk: bytes) -> None:
            *lines, pending[:] = (pending + chunk).split(b"\n")
            for message in map(json.loads, lines):
                packages.extend(message.get("packages", ()))
                activity.progress(message.get("progress", ""))

        with tempfile.NamedTemporaryFile() as bundle:
            bundle.write(self._settings.ca_bundle)
            bundle.flush()
            ending = run_process(
                [sys.executable, str(Path(__file__).with_name("worker.py"))],
                replace(activity, write=stderr.extend),
                env=os.environ | self._settings.with_bundle_at(bundle.name),
                timeout=INSTALL_TIMEOUT,
                stdin=json.dumps(request).encode(),
                stdout=read,
            )
        activity.write(bytes(stderr))
        if not ending.ok:
            raise _error_from(stderr.decode(errors="replace"))
        return packages


class _LockedWheel(BaseModel, strict=True):
    """A wheel in a stored lock."""

    name: str
    version: str
    fn: str = Field(pattern=r"\.whl$")


class _Locked(BaseModel, strict=True):
    """What we read of a package in a stored lock."""

    name: str
    version: str
    build: str
    fn: str
    subdir: str
    size: int


def _is_lock(value: object) -> bool:
    try:
        return bool(TypeAdapter(list[_Locked | _LockedWheel]).validate_python(value))
    except ValidationError:
        return False


def _mixes_releases(packages: Sequence[dict[str, Any]]) -> bool:
    """Whether nvcc and the runtime's headers are of different releases of CUDA."""
    parts = ("cuda-nvcc-impl", "cuda-cudart-dev")
    return len({series(each["version"]) for each in packages if each["name"] in parts}) > 1


def _channel() -> str:
    """conda-forge, at the mirror that the caller's own conda would use."""
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    with suppress(OSError, ValueError, yaml.YAMLError, AttributeError):
        condarc = Path(os.environ.get("CONDARC", "~/.condarc")).expanduser()
        alias = alias or yaml.safe_load(condarc.read_bytes()).get("channel_alias")
    return f"{str(alias).rstrip('/')}/conda-forge" if alias else "conda-forge"


def _error_from(stderr: str) -> InfrastructureError:
    message = "conda-forge: " + (" ".join(stderr.split())[:600] or "the installer was killed")
    if re.search(r"^(SolverError|InvalidMatchSpec)", stderr, re.MULTILINE):
        hint = "Check that conda-forge has the versions in the cell's axes, and the names in `environment.conda`."
        return InfrastructureError(message, Category.DEPENDENCY, hint=hint)
    if re.search("no space left|quota exceeded", stderr, re.IGNORECASE):
        return InfrastructureError(message, Category.DISK_FULL, hint="Free some space, or move CUDAMATRIX_CACHE.")
    if re.search("GatewayError|request|fetch|download|connect", stderr, re.IGNORECASE):
        lasting = re.search(r"certificate|client error \(4|could not find subdir", stderr, re.IGNORECASE)
        hint = "Check the network and the proxy. CONDA_CHANNEL_ALIAS names a mirror, and SSL_CERT_FILE a CA bundle."
        return InfrastructureError(message, Category.NETWORK, hint=hint, transient=not lasting)
    return InfrastructureError(message)


def _folder_of(file_name: str) -> Path:
    return cache_folder("conda", "packages") / re.sub(r"\.(conda|tar\.bz2)$", "", Path(file_name).name)


def _is_intact(package: Path) -> bool:
    """Whether each file of an unpacked package has its hash. Only one with another size or a later date is read."""
    listing = package / "info/paths.json"
    try:
        unpacked = listing.stat().st_ctime
        for entry in read_cached_json(listing)["paths"]:
            if entry["path_type"] == "hardlink" and "sha256" in entry:
                status = (path := package / entry["_path"]).stat()
                is_doubtful = status.st_size != entry.get("size_in_bytes") or status.st_mtime > unpacked
                if is_doubtful and file_digest(path) != entry["sha256"]:
                    return False
        return "name" in read_cached_json(package / "info/index.json")
    except (OSError, KeyError, TypeError):
        return False


def _name_in(spec: str) -> str:
    return re.split(r"[\s=<>!~\[]", spec)[0]


def _files_of(lock: Lock, prefix: Path) -> list[Path]:
    """Where the installer has put these packages' files."""
    records = (prefix / "conda-meta" / "{name}-{version}-{build}.json".format_map(each) for each in lock.packages)
    return [prefix / name for record in records for name in json.loads(record.read_bytes())["files"]]


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_ino, status.st_mtime_ns
    return None


def _remove_files(files: Sequence[Path], prefix: Path) -> None:
    """Remove files, and the folders that this leaves empty. An empty .dist-info would pass for a package."""
    for file in files:
        file.unlink(missing_ok=True)
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    for folder in sorted(folders - {prefix, *prefix.parents}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _make_cuda_home(prefix: Path) -> None:
    """Move nvcc there too: many builds look for the toolkit around it, with or without following links."""
    _add_files(_CUDA_HOME, prefix)
    if (nvcc := prefix / "bin/nvcc").exists():
        nvcc.replace(prefix / "cuda/bin/nvcc")
        nvcc.symlink_to("../cuda/bin/nvcc")
    for folder in (link.parents[1] for link in prefix.glob("targets/*-linux/bin/nvcc")):
        for name, target in _IN_THE_TARGETS_FOLDER.items():
            if not os.path.lexists(folder / name):
                (folder / name).symlink_to(target)


def _merge_libc(prefix: Path) -> None:
    for script in prefix.glob("*-conda-linux-gnu/sysroot/usr/lib64/libc.so"):
        text = script.read_text()
        script.unlink()  # it may be a hard link into the package cache
        script.write_text(text + _MERGED_INTO_LIBC)


def _add_files(addition: Addition, prefix: Path) -> None:
    for name, patterns in addition.links.items():
        for file in [file for pattern in patterns for file in prefix.glob(pattern)]:
            link = prefix / name / file.name if name.endswith("/") else prefix / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(file, link.parent))
    for name, text in addition.scripts.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)


def _trim(prefix: Path) -> None:
    """Drop what no CUDA build reads, a third of the bytes, and conda's records, which name the mirror."""
    unused = (
        *("conda-meta", "man", "share/doc", "share/info", "share/locale", "share/man"),
        *("*/sysroot/usr/lib64/locale/locale-archive*", "libexec/gcc/*/*/cc1obj*"),
        *("share/terminfo/[!dsx]", "lib/gcc/*/*/plugin"),  # thousands of small files
    )
    for path in [path for pattern in unused for path in prefix.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        else:
            path.unlink()
