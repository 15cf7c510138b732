"""Results as strangers may see them: with no private path, host name or user name.

Whatever is meant for sharing is made from `Privacy.record`, and a log's lines go through `Privacy.text`.
"""

import getpass
import os
import posixpath
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Outcome, Run
from orchestrator.support.hashing import digest

_HIDDEN = "/..."
_HOST, _USER = "<host>", "<user>"

# The local runtime's folders stand for the cell's own.
_CACHE = r"/[^\s'\"=:]{0,1000}/"
_WORK_FOLDER = re.compile(_CACHE + r"(?:scratch/[0-9a-f]+-\d+-\d+_\w+|local/cells/[0-9a-f]{16})/(?:work/)?")
_PREFIX = re.compile(_CACHE + r"local/(?:workplace|originals)/[\w-]{48}")

# Folders that are the same on every Linux, in well-known images, or in every cell.
_ORDINARY = re.compile(
    r"""/(?:
        (?: s?bin | lib\w* | etc | dev(?!/shm/) | proc | sys | cudamatrix(?:-cache)? | run/cudamatrix[\w-]*
          | usr/(?:local/)?(?:s?bin|lib\w*|include|share|cuda[\d.-]*|nvidia|mpi|\w+-linux-gnu) | usr/src/tensorrt
          | opt/(?:cudamatrix|conda|cuda[\d.-]*|nvidia|rh|hpcx) | var/(?:lib|cache)/(?:apt|dpkg|dnf|yum|rpm)
        ) (?:/.*)?
      | (?: usr(?:/local)? | opt | tmp | home | mnt | srv | run | var(?:/lib|/tmp)? | (?:var/)?run/docker\.sock )?
    )""",
    re.VERBOSE,
)
_ANY_HOME = re.compile(r"/(?:(?:home|Users)/[^/]+|root)(?=/|$)")
_FILE_NAME = re.compile(r"[^/]+\.(?!git$)[A-Za-z][\w+]{0,4}(?:\.\d+)*")

# A space ends a path, unless it is escaped, or the path is in quotes or before the line number in an error.
_PATH = re.compile(
    r"""/(?:
        (?<=['"`\u2018]/) [\w.][^\n'"`\u2019:;,=\x1b]{0,500} (?=['"`\u2019])
      | [\w.] (?:[^\s'"`:;,=\x1b]|[ ](?![/-])){0,250}? \.\w+ (?=:\d+[:,]|\(\d+\):)
      | (?:\\[ ]|[^\s'"`\u2019:;,=()<>\[\]{}|\\\x00-\x1f])+
    )""",
    re.VERBOSE,
)
# What is before a slash that starts a path: no part of a longer name, unless it is a flag, a colour or an escape.
_BEFORE_A_PATH = re.compile(r"(?:^|[^\w.~)}*-]|(?<![\w/.-])-[A-Za-z]+|\x1b\[[\d;]*[mK]|\\[nt]|:-|\.\.\.)\Z")
_ONLY_A_PATH = re.compile(r"([\w-]+=|)(/(?:[^ :]| (?![/-]))+)")  # a label such as sdk=/my folder
_NEXT_ARGUMENT = re.compile(r" (?=[/&|<>-])")

# Patterns in which a word names a host or a user, whatever the word is.
_ENGINE_URL = re.compile(r"\b(?:ssh|tcp|ray)://(?:(?P<user>[\w.-]+)@)?(?P<host>\[[\w:.]+\]|[\w.-]*\w)")
_NAMING = (
    (_ENGINE_URL, lambda match: f"{match[0].partition(':')[0]}://{_HOST}"),
    (re.compile(r"(Linux )[\w.-]+(?= \d+\.\d+\S* #)"), rf"\1{_HOST}"),
    (re.compile(r"(resolve hostname |connect to host |--ray[= ])[\w.-]*\w"), rf"\1{_HOST}"),
    (re.compile(r"[\w.-]{1,64}@[\w.-]+(?=: Permission denied)"), f"{_USER}@{_HOST}"),
)
# These tell nothing about a machine, and hiding them would garble errors.
_COMMON_NAMES = {
    "admin", "app", "build", "builder", "check", "ci", "cpu", "cuda", "debian", "default", "dev", "docker", "error",
    "fedora", "gcc", "git", "gpu", "host", "linux", "local", "localhost", "main", "nvidia", "python", "root", "runner",
    "server", "smoke", "source", "test", "torch", "ubuntu", "user", "worker",
}  # fmt: skip

# Fields of a record that can hold nothing private, and those that hold labels. All others are prose.
_EXACT_FIELDS = {
    "id", "matrix", "planned", "steps", "status", "stage", "log", "runtime", "machine", "signature", "errors",
    "verdict", "kind",
}  # fmt: skip
_LABEL_FIELDS = {
    "file", "source", "only", "axes", "axis", "versions", "gpu", "commit", "release", "name", "before", "after", "good",
    "bad", "value", "first_new", "last_old", "candidates", "bounds", "skipped", "subjects", "change", "when", "others",
}  # fmt: skip

_Record = TypeVar("_Record")


class Privacy:
    """Hides what says whose machine it was. The names of this machine and its user are always among those hidden."""

    def __init__(self, hosts: Iterable[str] = (), users: Iterable[str] = ()) -> None:
        self._home = os.path.expanduser("~").rstrip("/")
        names = dict.fromkeys(users, _USER)
        with suppress(KeyError, OSError):  # a container's user may have no name
            names[getpass.getuser()] = _USER
        for host in (*hosts, socket.gethostname()):
            is_address = re.fullmatch(r"[\d.]+", host)
            names |= dict.fromkeys([host] if is_address else [host, host.partition(".")[0]], _HOST)
        self._names = {
            name: mask for name, mask in names.items() if len(name) > 1 and name.lower() not in _COMMON_NAMES
        }
        either = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        domain = r"(?:(?:\.[a-z][\w-]*){2,}|\.(?:local|localdomain|lan|internal))?"
        self._named = re.compile(rf"(?<![\w.-])({either}){domain}(?![\w-]|\.\w)")
        self._string = lru_cache(4096)(lambda text, is_label: self._label(text) if is_label else self.text(text))

    @classmethod
    def of(cls, stored: Run | Bisect) -> "Privacy":
        """One that knows every host that took part, by its name and by any address that an error gave."""
        cells = stored.cells if isinstance(stored, Run) else [probe.outcome for probe in stored.probes]
        troubles = stored.host_troubles if isinstance(stored, Run) else ()
        errors = {each.trouble for each in troubles}
        errors |= {f"{cell.diagnosis.line} {cell.diagnosis.hint}" for cell in cells if cell.diagnosis}
        urls = [match for text in errors for match in _ENGINE_URL.finditer(text)]
        hosts = {host for cell in cells for host in (cell.host, cell.built_on)}
        hosts |= {each.host for each in troubles} | {url["host"] for url in urls}
        return cls(hosts, {url["user"] for url in urls if url["user"]})

    def text(self, text: str) -> str:
        """Masks what a step or an error printed. A private path keeps only the name of its file."""
        if "/scratch/" in text or "/local/" in text:  # far quicker to rule out than the patterns
            text = _PREFIX.sub("$PREFIX", _WORK_FOLDER.sub("", text))
        text = _PATH.sub(self._path, text)
        for pattern, mask in _NAMING:
            text = pattern.sub(mask, text)
        return self._named.sub(lambda match: self._names[match[1]], text)

    def _label(self, text: str) -> str:
        """Masks a name or an axis value. Its words are the user's choice, and two that differ must still differ."""
        whole = _ONLY_A_PATH.fullmatch(text)
        public = whole[1] + self._public_path(whole[2]) if whole else text
        public = _PATH.sub(self._path, public)
        return text if public == text else f"{public} ({digest(text)[:6]})"

    def record(self, value: _Record) -> _Record:
        """A copy of a run, a bisect or a comparison, with every text in it made public."""
        return cast(_Record, self._copy(value, is_label=False))

    def _copy(self, value: Any, *, is_label: bool) -> Any:
        if isinstance(value, str) and not isinstance(value, Enum):
            return self._string(value, is_label)
        if isinstance(value, tuple):
            return tuple(self._copy(each, is_label=is_label) for each in value)
        if isinstance(value, dict):
            return {self._string(key, True): self._copy(each, is_label=is_label) for key, each in value.items()}
        if not is_dataclass(value) or isinstance(value, type):
            return value
        if isinstance(value, Run):
            return self._run(value)
        if isinstance(value, Outcome):
            value = replace(value, host="", built_on="", packages={})
        return self._fields(value, is_label=is_label)

    def _fields(self, record: Any, *, is_label: bool) -> Any:
        copies = {
            field.name: self._copy(getattr(record, field.name), is_label=is_label or field.name in _LABEL_FIELDS)
            for field in fields(record)
            if field.name not in _EXACT_FIELDS
        }
        if hasattr(record, "id") and copies.get("axes") != getattr(record, "axes", None):
            copies["id"] = short_id(record.id)
        return replace(record, **copies)

    def _run(self, run: Run) -> Run:
        """A public copy with no findings, as a report makes its own from the cells. Its ranges stand for `inferred`."""
        public: Run = self._fields(replace(run, findings=(), host_troubles=(), inferred=()), is_label=False)
        ids = {old.id: new.id for old, new in zip(run.cells, public.cells, strict=True)}
        return replace(public, planned=tuple(ids.get(name) or short_id(name) for name in run.planned))

    def _path(self, match: re.Match[str]) -> str:
        """Masks the path that a match starts with. A space need not end one, so the rest is searched again."""
        found, before = match[0], match.string[max(0, match.start() - 24) : match.start()]
        is_url = found.startswith("//") and before.endswith(":")
        is_closing_tag = before.endswith("<") and found.count("/") == 1
        starts_a_path = not (is_url or is_closing_tag) and _BEFORE_A_PATH.search(before)
        first_word = found.partition(" ")[0]
        if is_url and found.startswith("///"):  # with no host, as in file:///
            path, public = found, "//" + self._public_path(found[2:])
        elif not starts_a_path or self._public_path(first_word) == first_word:
            path = public = first_word
        else:
            path = _NEXT_ARGUMENT.split(found)[0]
            public = self._public_path(path)
        return public + _PATH.sub(self._path, found[len(path) :])

    def _public_path(self, written: str) -> str:
        path = written.rstrip(".!?")
        normal = posixpath.normpath("/" + path.lstrip("/"))
        is_path = re.match(r"/+[\w.@+-][^/]*/[^/]|/[A-Za-z][\w.-]{2}", path)
        if not is_path or written.startswith(_HIDDEN):
            return written
        home = self._home_of(normal)
        if not home and _ORDINARY.fullmatch(normal):
            return written
        rest = normal.removeprefix(home)
        kept = _telling_end(rest)
        return ("~" if home else "") + ("" if kept == rest else _HIDDEN) + kept + written[len(path) :]

    def _home_of(self, path: str) -> str:
        """The home folder that a path is in, if any. It names its owner, and the caller's may be anywhere."""
        is_own = self._home not in ("", "/home", "/Users", "/tmp") and f"{path}/".startswith(f"{self._home}/")
        if is_own:
            return self._home
        return match[0] if (match := _ANY_HOME.match(path)) else ""


def public_bisect(bisect: Bisect) -> Bisect:
    return Privacy.of(bisect).record(bisect)


def is_masked(label: str) -> bool:
    """Whether a public label stands for a private one."""
    return bool(re.search(rf"(?:{re.escape(_HIDDEN)}|~).* \([0-9a-f]{{6}}\)$", label))


def short_id(cell_id: str) -> str:
    """The hash that ends a cell's id. The rest spells out its values."""
    return cell_id.rpartition("-")[2]


def log_file(cell: Outcome, results: Path) -> Path | None:
    """A cell's log, if it is in the results folder. A run from someone else must not get another file published."""
    with suppress(OSError, ValueError):
        path = results / (cell.log or "")
        if path.is_file() and path.resolve().is_relative_to(results.resolve()):
            return path
    return None


def log_name(cell: Outcome) -> str:
    """What the log of a public cell is called. Its own name spells out the cell's values."""
    is_private = any(_HIDDEN in value or "~" in value for value in cell.axes.values())
    return f"{cell.id}.log" if is_private else posixpath.basename(cell.log or "")


def _telling_end(path: str) -> str:
    """The part of a private path that a reader needs: a file's name, a program's, or the path in a Python package."""
    if package := re.search(r"/(?:site|dist)-packages/.*", path):
        return package[0]
    folder, _, name = path.rpartition("/")
    if folder.endswith("/bin"):
        return f"/{name}"
    name = name.rpartition(" ")[2]
    return f"/{name}" if _FILE_NAME.fullmatch(name) else ""
