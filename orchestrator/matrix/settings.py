"""Hashes of what a matrix file sets, which tell whether two runs had the same settings."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

from orchestrator.matrix.model import Located, Matrix
from orchestrator.support.files import read_or_empty
from orchestrator.support.hashing import digest
from orchestrator.support.redaction import without_credentials
from orchestrator.support.urls import is_on_this_machine

# A run records these by themselves, or they do not say what is built. Every other field of a `Matrix` is a setting.
_NOT_SETTINGS = {
    "name", "file", "cells", "steps", "only", "pins", "locations", "axes", "undefined_variables", "warnings",
    "draft", "untrusted", "patches",
}  # fmt: skip


def settings_of(matrix: Matrix) -> dict[str, str]:
    """A hash for each key other than the axes and the steps. It is the same in any folder, on any machine."""
    if matrix.source and (url := matrix.source.git):
        public = "local" if is_on_this_machine(url) else without_credentials(url)
        matrix = replace(matrix, source=replace(matrix.source, git=public))
    names = (field.name for field in fields(matrix) if field.name not in _NOT_SETTINGS)
    return {name: digest(_plain(getattr(matrix, name)))[:16] for name in names}


def _plain(value: object) -> object:
    """The value as JSON can hold it, with a file's text in place of its path."""
    if isinstance(value, Located):
        return value.text
    if isinstance(value, Path):
        return read_or_empty(value).decode(errors="replace").splitlines()
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, tuple | list) else value
