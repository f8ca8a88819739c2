"""Text cut into chunks of whole lines, which threads can then parse side by side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import UnreadableFileError

LONGEST_LINE = 1 << 25
_CHUNK_BYTES = 1 << 22


class Chunk(NamedTuple):
    text: bytes
    line: int
    """The number of its first line, from 1."""
    lines: int


def count(text: Any, byte: bytes) -> int:
    """Count a byte, several times as fast as `bytes.count`."""
    codes, step = np.frombuffer(text, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(byte))) for at in range(0, len(codes), step))


def chunks(stream: Any, name: str, quoting: bool) -> Iterator[Chunk]:
    """With `quoting`, a line break between double quotes ends no line."""
    rest, line, carriage_returns = b"", 1, None
    while block := stream.read(_CHUNK_BYTES):
        if carriage_returns is None:
            block = block.removeprefix(b"\xef\xbb\xbf")
            carriage_returns = b"\n" not in block and b"\r" in block[:-1]
        if carriage_returns:
            block = block.replace(b"\r", b"\n")
        end = _last_break(block, rest, quoting)
        if len(rest) + (block.find(b"\n") if end else len(block)) > LONGEST_LINE:
            raise UnreadableFileError(
                f"{name}, line {line}: a line is longer than the limit of {LONGEST_LINE >> 20} MiB. "
                "Write one row a line, and close every quote."
            )
        if end:
            text, rest = b"".join([rest, memoryview(block)[:end]]), block[end:]
            yield Chunk(text, line, lines := count(text, b"\n"))
            line += lines
        else:
            rest += block
    if rest:
        yield Chunk(rest + b"\n", line, count(rest, b"\n") + 1)


def _last_break(block: bytes, before: bytes, quoting: bool) -> int:
    """Return the position after the block's last line, or 0 if none ends in it."""
    end = block.rfind(b"\n") + 1
    if quoting and (b'"' in block or b'"' in before):
        inside = (count(before, b'"') + count(memoryview(block)[:end], b'"')) % 2
        while end and inside:
            earlier = block.rfind(b"\n", 0, block.rfind(b'"', 0, end) + 1) + 1
            inside, end = (inside + block.count(b'"', earlier, end)) % 2, earlier
    return end


def decoded(chunk: Chunk, name: str) -> str:
    try:
        return chunk.text.decode()
    except UnicodeDecodeError as error:
        line = chunk.line + chunk.text.count(b"\n", 0, error.start)
        raise UnreadableFileError(
            f"{name}, line {line}: the text is not UTF-8. Save the file as UTF-8."
        ) from None
