"""Unpacks a release, which is a stranger's archive. Links are made last, so that nothing is written through one."""

import errno
import lzma
import os
import stat
import uuid
from pathlib import Path, PurePosixPath
from typing import IO

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources import tars, zips
from orchestrator.support.activity import Activity

_CHUNK = 1 << 20
_LONGEST_LINK = 4096
# A decompressor's OSError has no number. The others come from names that clash or cannot exist.
_ARCHIVE_ERRNOS = (None, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ENOENT, errno.EINVAL)
_FAULTS: tuple[type[Exception], ...] = (
    *tars.DAMAGE,
    *zips.DAMAGE,
    OSError,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
)


def unpack(archive: Path, name: str, folder: Path, activity: Activity) -> Path:
    """The root of the files, somewhere in `folder`, without a single top folder. `name` tells the format."""
    activity.progress(f"unpacking {name}")
    tree = _Tree(folder, activity)
    try:
        (_read_zip if name.endswith(".zip") else _read_tar)(archive, tree, activity)
        return tree.finish()
    except _FAULTS as error:
        if isinstance(error, OSError) and error.errno not in _ARCHIVE_ERRNOS:
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise InfrastructureError(
            f"Cannot unpack {name}: {reason}. Choose another release, or unpack it yourself and use a `path` source.",
            Category.DEPENDENCY,
        ) from None


class _Tree:
    def __init__(self, folder: Path, activity: Activity) -> None:
        self._root = folder / "files"
        self._root.mkdir()
        self._activity = activity
        self._links: dict[Path, str] = {}

    def path(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise ValueError(f"{name!r} lies outside it")
        return self._root / relative

    def add_folder(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def add_file(self, name: str, content: IO[bytes], mode: int) -> None:
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with content, path.open("wb") as file:
            while chunk := content.read(_CHUNK):
                self._activity.cancellation.check()
                file.write(chunk)
        path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)

    def add_link(self, name: str, target: str) -> None:
        if max(len(name), len(target)) > _LONGEST_LINK:
            raise ValueError("a link in it is too long")
        # With its folders made now, a link that is also the folder of another name is a clash.
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self._links[self.path(name)] = target

    def finish(self) -> Path:
        for path, target in self._links.items():
            path.symlink_to(target)
        tops = list(self._root.iterdir())
        if not tops:
            raise ValueError("it is empty")
        top = tops[0] if len(tops) == 1 and stat.S_ISDIR(tops[0].lstat().st_mode) else self._root
        # Under a name that the archive cannot know, no link can leave the root and come back in.
        root = top.rename(self._root.with_name(uuid.uuid4().hex)).resolve()
        for path in self._links:
            name = path.relative_to(top)
            if not Path(os.path.realpath(root / name)).is_relative_to(root):
                raise ValueError(f"the link {str(name)!r} leads outside it")
        return root


def _read_tar(archive: Path, tree: _Tree, activity: Activity) -> None:
    for member, content in tars.members(archive, activity):
        if member.isdir():
            tree.add_folder(member.name)
        elif member.issym():
            tree.add_link(member.name, member.linkname)
        elif member.islnk():
            tree.add_file(member.name, tree.path(member.linkname).open("rb"), member.mode)
        elif content:
            tree.add_file(member.name, content, member.mode)
        else:
            raise ValueError(f"{member.name!r} is a device or a pipe")


def _read_zip(archive: Path, tree: _Tree, activity: Activity) -> None:
    with zips.opened(archive, activity) as bundle:
        for member in bundle.infolist():
            activity.cancellation.check()
            mode = member.external_attr >> 16
            if member.filename.endswith("/"):
                tree.add_folder(member.filename)
            elif stat.S_ISLNK(mode):
                with zips.content(bundle, member) as target:
                    tree.add_link(member.filename, os.fsdecode(target.read(_LONGEST_LINK)))
            elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
                tree.add_file(member.filename, zips.content(bundle, member), mode)
            else:
                raise ValueError(f"{member.filename!r} is a device or a pipe")
