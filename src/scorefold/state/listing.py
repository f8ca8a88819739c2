"""The files that a path, a folder or a glob stands for."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import fs

from ..errors import InputError
from .storage import Location, reason

_WILDCARD = re.compile(r"[*?\[]")


class Found(NamedTuple):
    location: Location
    size: int
    named: bool
    """Whether the user gave this very path, rather than a folder or pattern."""
    modified: int


def modified_at(info: Any) -> int:
    """Return the time of the last write. Stores list it more finely than they tell it for one file."""
    return (info.mtime_ns or 0) // (1 if os.path.isabs(info.path) else 10**9)


def list_files(root: Location, watch: Callable[[str], None] = lambda path: None) -> list[Found]:
    """List files in order of name, without hidden ones and markers such as `_SUCCESS`.

    `watch` is told of every path inside the folders that are listed, hidden or not.
    """
    try:
        info = root.system.get_file_info(root.path)
        if info.type == fs.FileType.File:
            return [Found(root, info.size, True, modified_at(info))]
        tops = [info] if info.type == fs.FileType.Directory else list(_glob(root.system, root.path))
        files = {file.path: file for top in tops for file in _visible(root.system, top, watch)}
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{root.name} cannot be listed: {reason(error)}.") from None
    if not files:
        what = (
            "holds no files"
            if tops
            else "matches no file"
            if _WILDCARD.search(root.path)
            else "does not exist"
        )
        raise InputError(f"{root.name} {what}. Check the path.")
    return [Found(root.at(path), files[path].size, False, modified_at(files[path])) for path in sorted(files)]


def _hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith(".crc")


def _visible(system: Any, top: Any, watch: Callable[[str], None]) -> Iterator[Any]:
    if top.type == fs.FileType.File:
        yield top
        return
    for info in system.get_file_info(fs.FileSelector(top.path, recursive=True)):
        watch(info.path)
        below = info.path.removeprefix(top.path.rstrip("/")).split("/")
        if info.type == fs.FileType.File and not any(map(_hidden, below)):
            yield info


def _glob(system: Any, pattern: str) -> Iterator[Any]:
    if wildcard := _WILDCARD.search(pattern):
        folder = pattern[: wildcard.start()].rpartition("/")[0]
        yield from _matches(system, folder or "/", pattern[len(folder) :].strip("/").split("/"))


def _matches(system: Any, folder: str, parts: list[str]) -> Iterator[Any]:
    part, rest = parts[0], parts[1:]
    if part == "**" and rest:
        yield from _matches(system, folder, rest)
        rest = parts
    for info in system.get_file_info(fs.FileSelector(folder, allow_not_found=True)):
        if fnmatchcase(info.base_name, part) and (not _hidden(info.base_name) or part[0] in "._"):
            if not rest:
                yield info
            elif info.type == fs.FileType.Directory:
                yield from _matches(system, info.path, rest)
