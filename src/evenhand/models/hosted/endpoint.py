"""One address, its key, and single calls to it."""

import asyncio
import json
import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evenhand.errors import EvenhandError
from evenhand.models.hosted.responses import Completion, Failure, Reader, read_response
from evenhand.models.redaction import redact
from evenhand.study.models import ModelSpec, origin

if TYPE_CHECKING:
    import httpx2

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_SHORTEST_KEY = 12
_MOST_BYTES = 4 << 20  # of a response, before the allowance for each token
_BYTES_A_TOKEN = 2500  # with the probabilities of 20 alternatives


class Endpoint:
    """Making one reads no key. `headers` is given the key, which is empty where no variable is named."""

    def __init__(
        self,
        spec: ModelSpec,
        url: str,
        key_variable: str | None,
        headers: Callable[[str], dict[str, str]],
        read: Reader,
    ) -> None:
        self._spec = spec
        self._url = url
        self._headers = headers
        self.read = read
        self.key_variable = key_variable
        self.origin = origin(url)
        self.uses_proxies = not _LOOPBACK.fullmatch(urlsplit(url).hostname or "")
        self._client: httpx2.AsyncClient | None = None

    @cached_property
    def key(self) -> str:
        if self.key_variable is None:
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            fault = "holds characters that no key has" if key else "is not set"
            raise EvenhandError(
                f"{self._spec.label} needs a key, and the environment variable {self.key_variable} {fault}. "
                "Set it, or name another variable in `api_key_env`."
            )
        return key

    @cached_property
    def headers(self) -> dict[str, str]:
        return self._headers(self.key)

    def redact(self, text: str) -> str:
        parts = re.split(r"[/?&=]", self._url.removeprefix(self.origin))
        return redact(text, [self.key, *(part for part in parts if len(part) >= _SHORTEST_KEY)])

    def without_key(self, content: bytes) -> bytes:
        if len(self.key) < _SHORTEST_KEY:  # it is a placeholder, and may be a word of the reply
            return content
        return content.replace(self.key.encode("ascii"), b"[hidden]")

    async def post(self, body: object, token_limit: int) -> Completion | Failure:
        import aiohttp
        import httpx2

        client = self._client = self._client or self._new_client()
        content, most = bytearray(), _MOST_BYTES + _BYTES_A_TOKEN * token_limit
        try:
            # The SDKs' own calls read a response whole, however long it goes on.
            async with (
                asyncio.timeout(self._spec.timeout),
                client.stream("POST", self._url, content=json.dumps(body).encode()) as response,
            ):
                async for piece in response.aiter_bytes():
                    content += piece
                    if len(content) > most:
                        return Failure("transient", f"the response had not ended after {most:,} bytes")
        except TimeoutError:
            return Failure("timeout", f"no reply within the `timeout` of {self._spec.timeout:g} s")
        except (httpx2.HTTPError, aiohttp.ClientError) as error:
            cause: BaseException = error
            if self._spec.provider == "http":
                is_absent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            else:
                while cause.__cause__ and not isinstance(cause, aiohttp.ClientError):
                    cause = cause.__cause__
                is_absent = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            return Failure("unreachable" if is_absent else "transient", f"{type(cause).__name__}: {cause}")
        return read_response(
            response.status_code, response.headers, self.without_key(bytes(content)), self.read
        )

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _new_client(self) -> "httpx2.AsyncClient":
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx2
        import openai

        # aiohttp needs a third less CPU, but keeps cookies. A product's session cookie would let it remember
        # one person while it answers another.
        client_type = httpx2.AsyncClient if self._spec.provider == "http" else openai.DefaultAioHttpClient
        client = client_type(
            follow_redirects=False,
            trust_env=self.uses_proxies,
            timeout=httpx2.Timeout(None, connect=15),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
            headers={"Content-Type": "application/json", "User-Agent": "evenhand"},
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        client.headers.update(self.headers)
        return client
