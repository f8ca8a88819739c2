"""Finding the file system that a path or URL names, and writing a file all at once or not at all."""

import contextlib
import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
from pyarrow import fs

from ..errors import InputError, MissingExtraError, needing, printable

PathLike: TypeAlias = str | os.PathLike[str]

_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+://")
_NATIVE = ("s3://", "gs://", "gcs://", "hdfs://", "viewfs://", "abfs://", "abfss://", "file://")


@dataclass(frozen=True)
class Location:
    system: Any
    path: str
    name: str
    """What messages call it. It never holds credentials."""
    scheme: str = ""

    @classmethod
    def of(cls, path: PathLike, system: Any = None) -> "Location":
        """Resolve a path or URL, on a given pyarrow or fsspec file system or on the one it names."""
        text = os.fspath(path)
        scheme = match[0].lower() if (match := _SCHEME.match(text)) else ""
        name = printable(without_credentials(text) if scheme else text)
        try:
            if isinstance(system, fs.FileSystem):
                return cls(system, text[len(scheme) :], name, f"{system.type_name}://")
            if system is None and not scheme:
                return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)), name)
            if system is None and scheme in _NATIVE:
                system, bare = fs.FileSystem.from_uri(re.sub(r"[\[\] ]", lambda c: f"%{ord(c[0]):X}", text))
                return cls(system, bare, name, scheme)
            with needing("fsspec", name):
                import fsspec

            system = system or fsspec.url_to_fs(text)[0]
            scheme = scheme or system.unstrip_protocol("x").partition("://")[0] + "://"
            return cls(fs.PyFileSystem(fs.FSSpecHandler(system)), system._strip_protocol(text), name, scheme)
        except MissingExtraError:
            raise
        except (ImportError, OSError, ValueError, pa.ArrowException) as error:
            raise InputError(f"{name}: {without_credentials(reason(error).replace(text, name))}.") from None

    @property
    def local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    @property
    def identity(self) -> str:
        """The same text for every spelling of this place."""
        return self.identity_by(os.path.realpath)

    def identity_by(self, real_folder: Callable[[str], str]) -> str:
        """Return the identity, given a function that may remember the real paths of folders."""
        if not self.local:
            return printable(self._url(self.path))
        folder, name = os.path.split(self.path)
        linked = os.path.islink(self.path)
        return printable(os.path.realpath(self.path) if linked else os.path.join(real_folder(folder), name))

    def at(self, path: str) -> "Location":
        """Return another path on this file system, named relative to here if this one was."""
        relative = self.local and not self.scheme and not os.path.isabs(self.name)
        name = os.path.relpath(path) if relative else path if self.local else self._url(path)
        return Location(self.system, path, printable(name), self.scheme)

    def _url(self, path: str) -> str:
        return without_credentials(path if _SCHEME.match(path) else self.scheme + path)

    def write(self, fill: Callable[[Any], None]) -> None:
        """Replace the file with what `fill` writes. After any failure it is as it was."""
        if not self.local or (os.path.exists(self.path) and not os.path.isfile(self.path)):
            content = pa.BufferOutputStream()
            fill(content)
            with self.system.open_output_stream(self.path, compression=None) as stream:
                stream.write(content.getvalue())
            return
        target = os.path.realpath(self.path)
        folder, name = os.path.split(target)
        os.makedirs(folder, exist_ok=True)
        temporary = os.path.join(folder, f".{name[:40]}.{secrets.token_hex(8)}.tmp")
        try:
            with open(temporary, "xb") as file:
                with contextlib.suppress(FileNotFoundError):
                    os.chmod(temporary, os.stat(target).st_mode & 0o777)
                fill(file)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)


def reason(error: BaseException) -> str:
    """Put what a library says about a failure on one line."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    return printable(str(error).strip().partition("\n")[0][:300].rstrip("."))


def without_credentials(url: str) -> str:
    return re.sub(r"://(?:[^/@]*:[^@]*|[^/@]*)@", "://", url.partition("?")[0])
