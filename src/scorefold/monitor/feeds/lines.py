"""Cutting a stream of bytes into whole lines, while the last one may be half written."""

from contextlib import suppress

from ...sources.jsonlines import record_of
from ...sources.lines import LONGEST_LINE
from .feed import Feed


class Lines:
    def __init__(self, feed: Feed) -> None:
        self._feed, self.rest = feed, b""
        self.skipping = False
        """Whether the line that goes on has been rejected for its length."""

    def whole(self, block: bytes) -> bytes:
        # A writer that goes on at its old offset in a truncated file leaves zeros before it.
        block = block if self.rest else block.lstrip(b"\0")
        if self.skipping:
            _, ended, block = block.partition(b"\n")
            self.skipping = not ended
        if end := block.rfind(b"\n") + 1:
            text, self.rest = b"".join([self.rest, memoryview(block)[:end]]), block[end:]
        else:
            text, self.rest = b"", self.rest + block
        if len(self.rest) > LONGEST_LINE:
            why = f"the line is longer than the limit of {LONGEST_LINE >> 20} MiB."
            self._feed.reject("line", why, [self.rest])
            self.rest, self.skipping = b"", True
        return text

    def last(self, ended: bool) -> bytes:
        """Take a line without a line break, if nothing can follow or it is a whole JSON object."""
        if not (self.rest and (ended or (self.rest.rstrip().endswith(b"}") and is_record(self.rest)))):
            return b""
        text, self.rest = self.rest + b"\n", b""
        return text


def is_record(line: bytes) -> bool:
    with suppress(UnicodeError):
        return record_of(line.decode()) is not None
    return False
