"""Replacing a file all at once, so that a crash or a full disk leaves the earlier one whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PathLike = str | os.PathLike[str]


def check_target(path: PathLike) -> str:
    """Return the file that a path leads to, and refuse one that cannot be replaced."""
    target = os.path.realpath(path)
    folder, exists = os.path.dirname(target), os.path.exists(path)
    if exists and not os.path.isfile(path):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "No such folder", folder)
    for place in (folder, target) if exists else (folder,):
        if not os.access(place, os.W_OK):
            raise PermissionError(errno.EACCES, "No permission to write", place)
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[str]:
    """Yield the name of a draft to write. It takes the path's place once it is on the disk."""
    target = check_target(path)
    draft = os.path.join(os.path.dirname(target), f".fastbayes-{os.urandom(8).hex()}.tmp")
    mode = stat.S_IMODE(os.stat(target).st_mode) if os.path.exists(target) else None
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, mode)
            yield draft
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (None, draft):
            error.filename = os.fspath(path)
        raise
