"""One address, its key, and single calls to it."""

import asyncio
import os
import re
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai

from evenhand.errors import EvenhandError
from evenhand.models.hosted.profiles import Profile
from evenhand.models.hosted.responses import Completion, Failure, read_response
from evenhand.models.redaction import redact
from evenhand.study.models import ModelSpec, origin

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_SHORTEST_KEY = 12


class _BareClient(openai.AsyncOpenAI):
    """The SDK's own headers carry OPENAI_* values from the environment, which are for OpenAI alone."""

    @property
    def default_headers(self) -> dict[str, Any]:
        return {"Content-Type": "application/json", "User-Agent": "evenhand"}


class Endpoint:
    def __init__(self, spec: ModelSpec, profile: Profile) -> None:
        self._spec = spec
        self._address = spec.base_url or profile.address
        self.origin = origin(self._address)
        self.is_providers = self._address == profile.address
        self.key_variable = spec.api_key_env or (profile.key_variable if self.is_providers else None)
        self._key = self._read_key()
        path = urlsplit(self._address).path.split("/")
        self._secrets = [self._key, *(part for part in path if len(part) >= _SHORTEST_KEY)]
        self._client: openai.AsyncOpenAI | None = None

    def _read_key(self) -> str:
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

    def redact(self, text: str) -> str:
        return redact(text, self._secrets)

    async def post(self, body: dict[str, Any]) -> Completion | Failure:
        client = self._client = self._client or self._new_client()
        headers: dict[str, Any] = {"Authorization": f"Bearer {self._key}" if self._key else openai.omit}
        try:
            async with asyncio.timeout(self._spec.timeout):
                response = await client.post(
                    "/chat/completions", body=body, cast_to=httpx2.Response, options={"headers": headers}
                )
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return Failure("overloaded", f"no reply within the `timeout` of {self._spec.timeout:g} s")
        except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError) as error:
            cause: BaseException = error
            while cause.__cause__ and not isinstance(cause, aiohttp.ClientError):
                cause = cause.__cause__
            is_absent = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            return Failure("unreachable" if is_absent else "passing", f"{type(cause).__name__}: {cause}")
        content = response.content
        if len(self._key) >= _SHORTEST_KEY:  # a shorter one is a placeholder, and may be a word of the reply
            content = content.replace(self._key.encode("ascii"), b"[hidden]")
        return read_response(response.status_code, response.headers, content)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    def _new_client(self) -> openai.AsyncOpenAI:
        is_openai = self.is_providers and self._spec.provider == "openai"
        transport = openai.DefaultAioHttpClient(  # the default transport needs half as much CPU again
            follow_redirects=False,
            trust_env=not _LOOPBACK.fullmatch(urlsplit(self._address).hostname or ""),  # proxies
        )
        return (openai.AsyncOpenAI if is_openai else _BareClient)(
            api_key=self._key or "none",  # without one, the SDK would read OPENAI_API_KEY
            base_url=self._address,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=15),
            http_client=transport,
        )
