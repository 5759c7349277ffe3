"""The bytes at a URL, however often the connection has to be made again."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests

from ci_matrix.errors import FailureError
from ci_matrix.system.console import say
from ci_matrix.system.redact import redact
from ci_matrix.version import __version__

CHUNK = 2**18
ATTEMPTS = 5  # in a row without a new byte
MAX_ATTEMPTS = 100
FIRST_PAUSE = 1.0  # seconds; it doubles
_HTML_START = re.compile(rb"\s*<(!doctype )?html", re.IGNORECASE)
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)


class NotFoundError(FailureError):
    """The server has no such file."""


class CancelledError(FailureError):
    """Another part of the same install has failed."""


class _TransientError(Exception):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


@dataclass
class Transfer:
    url: str
    position: int  # bytes that the caller already has
    stall_timeout: float
    cancelled: threading.Event = field(default_factory=threading.Event)
    expected_size: int | None = None  # shows a cut where the server gives no length
    size: int | None = None  # what the server says, once it has answered

    def chunks(self) -> Iterator[bytes]:
        if self.url.startswith("file:"):
            yield from self._from_disk()
            return
        without_progress = 0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            before = self.position
            try:
                yield from self._attempt()
                return
            except _TransientError as error:
                without_progress = 1 if self.position > before else without_progress + 1
                if without_progress == ATTEMPTS or attempt == MAX_ATTEMPTS:
                    hint = "Check the network, the proxy and --mirror. The next run resumes the download."
                    raise self._failure(f"{error}, after {attempt} attempts", hint) from error
                self._back_off(error, without_progress)

    def _back_off(self, error: _TransientError, failures: int) -> None:
        doubled = FIRST_PAUSE * 2 ** (failures - 1)
        pause = min(max(error.retry_after, doubled), self.stall_timeout)
        file_name = self.url.rpartition("/")[2]
        say(f"Retrying {file_name} in {pause:g} s: {error}")
        if self.cancelled.wait(pause):
            raise CancelledError("cancelled")

    def _attempt(self) -> Iterator[bytes]:
        headers = {"Accept-Encoding": "identity", "User-Agent": f"ci-matrix/{__version__}"}
        if self.position:
            headers["Range"] = f"bytes={self.position}-"
        try:
            with requests.get(self.url, headers=headers, stream=True, timeout=self.stall_timeout) as response:
                # 416 says that nothing is left. The checksum judges what we have.
                if not (response.status_code == 416 and self.position):
                    self._check(response)
                    yield from self._body(response)
        except requests.RequestException as error:
            raise self._explain(error) from error

    def _check(self, response: requests.Response) -> None:
        status = f"HTTP {response.status_code} {response.reason}".strip()
        if response.status_code in _TRANSIENT_STATUSES:
            wait = response.headers.get("Retry-After", "")
            raise _TransientError(status, int(wait) if wait.isdecimal() else 0)
        if response.status_code in (403, 404, 410):  # a bucket that cannot be listed says 403
            raise NotFoundError(redact(f"cannot download {self.url}: {status}"))
        if response.status_code not in (200, 206):
            raise self._failure(status)

    def _body(self, response: requests.Response) -> Iterator[bytes]:
        ranged = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        offset = int(ranged[1]) if ranged else 0
        if offset > self.position:
            raise self._failure("the server sent another range than the one asked for")
        length = response.headers.get("Content-Length", "")
        encoded = "Content-Encoding" in response.headers
        self.size = offset + int(length) if length.isdecimal() and not encoded else None
        for chunk in response.iter_content(CHUNK):
            if offset == 0 and _HTML_START.match(chunk):
                hint = "A proxy or a login page may be answering for the server."
                raise self._failure("the server sent an HTML page instead of the file", hint)
            # A server without ranges starts again, and what we have is passed over.
            fresh = chunk[max(0, self.position - offset) :]
            offset += len(chunk)
            self.position += len(fresh)
            yield fresh
        if offset < (self.size or self.expected_size or 0):
            raise _TransientError("the connection was cut")

    def _from_disk(self) -> Iterator[bytes]:
        parts = urlsplit(self.url)
        location = f"//{parts.netloc}{parts.path}" if parts.netloc else parts.path
        path = Path(url2pathname(location))
        if not path.is_file():
            raise NotFoundError(f"the mirror has no {path}")
        self.size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(self.position)
            yield from iter(lambda: file.read(CHUNK), b"")

    def _explain(self, error: requests.RequestException) -> Exception:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            hint = "If a proxy signs your connections, name its certificate in REQUESTS_CA_BUNDLE."
            return self._failure("the server's certificate is not trusted", hint)
        if isinstance(error, ValueError | requests.TooManyRedirects):
            return self._failure(str(error))
        if isinstance(error, requests.Timeout) or "timed out" in str(error):
            return _TransientError(f"it stalled for {self.stall_timeout:g} s")
        if isinstance(error, requests.exceptions.ChunkedEncodingError):
            return _TransientError("the connection was cut")
        cause = re.search(r"\[(?:Errno|WinError) -?\d+\] ([^'\")]+)", str(error))
        peer = " to the proxy" if isinstance(error, requests.exceptions.ProxyError) else ""
        detail = f" ({cause[1]})" if cause else ""
        return _TransientError(f"the connection{peer} failed{detail}")

    def _failure(self, cause: str, hint: str | None = None) -> FailureError:
        return FailureError(redact(f"cannot download {self.url}: {cause}"), hint=hint)
