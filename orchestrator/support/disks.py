"""Recognises a full disk, and turns trouble with a disk into an error that says what to do."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import disk_usage

from orchestrator.errors import Category, InfrastructureError
from orchestrator.support.cache import cache_root

# Less than this is a full disk: a write that fails can leave a little space behind it.
MIN_FREE_BYTES = 1 << 20


def is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        return disk_usage(folder).free < MIN_FREE_BYTES
    return False


def disk_full_in(folder: Path, hint: str) -> InfrastructureError:
    return InfrastructureError(f"No room is left in {folder}.", Category.DISK_FULL, hint=hint)


def disk_full() -> InfrastructureError:
    return disk_full_in(cache_root(), "Free some space, or set CUDAMATRIX_CACHE to a larger disk.")


@contextmanager
def translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_out_of_space(error):
            raise disk_full() from None
        raise InfrastructureError(
            f"Cannot copy the source: {error}. Check that the source can be read and {cache_root()} can be written."
        ) from None
