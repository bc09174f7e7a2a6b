"""One address, its key, and single calls to it."""

import asyncio
import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from evenhand.errors import EvenhandError
from evenhand.models.hosted.profiles import Profile
from evenhand.models.hosted.responses import Completion, Failure, read_response
from evenhand.models.redaction import redact
from evenhand.study.models import ModelSpec, origin

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_SHORTEST_KEY_IN_A_PATH = 12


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
        self._secrets = [self._key, *(part for part in path if len(part) >= _SHORTEST_KEY_IN_A_PATH)]
        # A client for each call in flight: a shared one searches all its connections at every call.
        self._idle: list[openai.AsyncOpenAI] = []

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
        client = self._idle.pop() if self._idle else self._new_client()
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
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            never_connected = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            return Failure(
                "unreachable" if never_connected else "passing", f"{type(cause).__name__}: {cause}"
            )
        finally:
            self._idle.append(client)
        return read_response(response.status_code, response.headers, response.content)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    @cached_property
    def _certificates(self) -> Any:
        return httpx2.create_ssl_context()

    def _new_client(self) -> openai.AsyncOpenAI:
        is_openai = self.is_providers and self._spec.provider == "openai"
        transport = httpx2.AsyncClient(
            verify=self._certificates,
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
