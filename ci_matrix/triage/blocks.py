"""Cutting a stream into blocks of whole lines, so that memory does not grow with the log."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import re2

_LONGEST_LINE = 2**16  # a longer one is scanned in pieces
_OVERLAP = 2**10  # between those pieces, so that no message is cut in two
_NEIGHBOUR_BYTES = 2**13
_NO_BREAK_SPACE = re.compile(rb"\xc2\xa0(?!:)")  # from a web page; before a colon it is French
_ANY_WARNING = re2.compile(b"warning: ")  # over twice as fast as `in`
# Cargo calls all that a build script passes on a warning, even a compiler's error. Older releases do
# not name the package, so there only an error can be told from a true warning.
_CARGO_WARNING = re.compile(
    rb"warning: (?:[\w-]+@\d[\w.+-]*: |(?=\S+[\d)]: (?:fatal |catastrophic )?error|nvcc (?:fatal|error)))"
)
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]_][^\a\x1b\n]{0,2000}(?:\a|\x1b\\)|\([A-Z])")


@dataclass(frozen=True)
class Block:
    """Lines with LF endings and without colours, and a little of what surrounds them."""

    data: bytes
    first_line: int
    before: bytes
    after: bytes
    line_feeds: int

    def starting_at(self, offset: int) -> "Block":
        """The part from the line that begins at `offset`."""
        data = self.data[offset:]
        line_feeds = data.count(b"\n")
        first_line = self.first_line + self.line_feeds - line_feeds
        passed_over = self.data[max(0, offset - _NEIGHBOUR_BYTES) : offset]
        before = (self.before + passed_over)[-_NEIGHBOUR_BYTES:]
        return Block(data, first_line, before, self.after, line_feeds)


def read_blocks(chunks: Iterable[bytes]) -> Iterator[Block]:
    line, before = 1, b""
    pieces = map(_plain, _whole_lines(_as_bytes_of_text(chunks)))
    for data, following in pairwise(chain(pieces, [b""])):
        line_feeds = data.count(b"\n")
        yield Block(data, line, before, following[:_NEIGHBOUR_BYTES], line_feeds)
        line += line_feeds
        before = (before + data[-_NEIGHBOUR_BYTES:])[-_NEIGHBOUR_BYTES:]


def _as_bytes_of_text(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """UTF-16 and UTF-32 become UTF-8. Other encodings keep ASCII as it is, which is all that rules need."""
    rest = iter(chunks)
    head = b""
    while len(head) < 512 and (more := next(rest, None)) is not None:
        head += more
    text: Iterator[bytes] = chain([head], rest)
    if encoding := _wide_encoding(head):
        text = (piece.encode() for piece in codecs.iterdecode(text, encoding, errors="replace"))
    return text


def _wide_encoding(head: bytes) -> str | None:
    """Judged from the start alone, as a log is streamed. ASCII in UTF-16 has a zero in every other byte."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    sample = head[:512]
    even = sample[0::2].count(0)
    odd = sample[1::2].count(0)
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # Without zero bytes, the two that look like a BOM are stray ones in front of narrow text.
        return "utf-16" if (even + odd) * 16 > len(sample) else None
    if max(even, odd) * 4 > len(sample) > min(even, odd) * 16:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest, any_line_feed = b"", False
    for chunk in chunks:
        data = rest + chunk
        end = data.rfind(b"\n") + 1 if len(data) > 2 * _NEIGHBOUR_BYTES else 0
        if end:
            any_line_feed = True
            yield data[:end]
            rest = data[end:]
        elif len(data) > _LONGEST_LINE:
            yield data
            rest = data[-_OVERLAP:]
        else:
            rest = data
    if rest:
        yield rest if any_line_feed or b"\n" in rest else rest.replace(b"\r", b"\n")


def _plain(data: bytes) -> bytes:
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\x1b" in data:
        data = _ESCAPES.sub(b"", data)
    if _ANY_WARNING.search(data):
        data = _CARGO_WARNING.sub(b"", data)
    if b"\xa0" in data:
        data = _NO_BREAK_SPACE.sub(b" ", data)
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data
