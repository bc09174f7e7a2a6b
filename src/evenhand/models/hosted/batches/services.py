"""OpenAI's and Anthropic's batch APIs, each through its SDK."""

import json
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from evenhand.errors import EvenhandError, RunStopped
from evenhand.models.hosted import messages_api
from evenhand.models.hosted.batches.journal import Record
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.requests import Settings
from evenhand.models.hosted.responses import Completion, Failure, read_response
from evenhand.progress import say
from evenhand.study.models import ModelSpec

RETRIES = 8  # the SDKs' own, for every call but the one that starts a batch
ARRIVAL_SECONDS = 120  # for which a provider may still be taking in a batch whose answer was lost

Result = tuple[str, Completion | Failure]  # with the request's id

_CLOCK_ERROR = 3600  # seconds by which the provider's clock may differ from ours
_UPLOAD_SECONDS = 3 * 86_400
_TRANSPORT_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "transfer-encoding",
}
_EXPIRED = Failure("transient", "the request expired in its batch")
_CANCELLED = Failure("quota", "a batch was cancelled")


class BatchService(ABC):
    _sdk: Any  # the module: both name their errors alike

    def __init__(self, spec: ModelSpec, endpoint: Endpoint) -> None:
        self._label = spec.label
        self._endpoint = endpoint
        self._sought_since: dict[str, float] = {}

    @abstractmethod
    def _create(self, record: Record, bodies: list[Settings], save: Callable[[], None]) -> str: ...

    @abstractmethod
    def _candidates(self, record: Record) -> Iterator[str]:
        """The provider's batches that may be this one."""

    @abstractmethod
    def _ending(self, batch_id: str) -> Iterator[Result] | Failure | None: ...

    @abstractmethod
    def _cancel(self, batch_id: str) -> None: ...

    @abstractmethod
    def _deletions(self, record: Record) -> Iterator[Callable[[], object]]: ...

    def submit(self, record: Record, bodies: list[Settings], save: Callable[[], None]) -> Failure | None:
        """Why the provider turned the batch away, if it did. If its answer is lost, `ending` looks for the batch."""
        try:
            record.id = self._create(record, bodies, save)
        except self._sdk.APIError as error:
            failure = self._failure(error)
            return None if failure.kind in ("transient", "overloaded") else failure
        save()
        return None

    def ending(self, record: Record, path: Path) -> Iterator[Result] | Failure | None:
        """The batch's results, or why it never ran, or None while it runs."""
        with self._stopping_on_errors(path):
            ending = self._ending(record.id) if record.id else self._find(record)
        return self._guarded(ending, path) if isinstance(ending, Iterator) else ending

    def _find(self, record: Record) -> Iterator[Result] | Failure | None:
        """The ending of a batch whose id was lost. Only its results show that a batch is this one."""
        since = self._sought_since.setdefault(record.name, time.monotonic())
        may_still_come = time.monotonic() - since < ARRIVAL_SECONDS
        for candidate in self._candidates(record):
            ending = self._ending(candidate)
            if ending is None:
                may_still_come = True
            elif isinstance(ending, Failure) or any(name.startswith(record.name) for name, _ in ending):
                record.id = candidate
                return self._ending(candidate)
        return None if may_still_come else Failure("transient", "the batch never reached the provider")

    def cancel(self, record: Record, path: Path) -> None:
        """The batch ends some minutes later, with the replies that it has by then."""
        if record.id is None:
            raise EvenhandError("Its id was lost.")
        with self._stopping_on_errors(path):
            self._cancel(record.id)

    def delete(self, record: Record) -> None:
        """The provider need not keep people's conversations."""
        try:
            for deletion in self._deletions(record):
                with suppress(self._sdk.NotFoundError):
                    deletion()
        except self._sdk.APIError as error:
            reason = self._failure(error).message
            say(f"{self._label}: the batch {record.id or record.upload} could not be deleted ({reason}).")

    def stop(self, failure: Failure) -> EvenhandError:
        said = f"A batch of {self._label} failed with: {failure.message}\n"
        if failure.kind in ("rejected", "not_found", "moved", "denied"):
            return EvenhandError(f"{said}Check that this key and address take batches, or remove `batch`.")
        return RunStopped(f"{said}Every reply and every open batch is kept. Run again to resume.")

    @contextmanager
    def _stopping_on_errors(self, path: Path) -> Iterator[None]:
        try:
            yield
        except self._sdk.NotFoundError:
            raise EvenhandError(
                f"{self._label} has a batch that the provider no longer shows to this key. Use the key that "
                f"submitted it, or remove {path} to pay for its cases again."
            ) from None
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            raise self.stop(self._failure(error)) from None

    def _guarded(self, results: Iterator[Result], path: Path) -> Iterator[Result]:
        with self._stopping_on_errors(path):
            yield from results

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, self._sdk.APIStatusError):
            outcome = self._outcome(error.status_code, error.response.content)
            if isinstance(outcome, Failure):
                return outcome
        return Failure("transient", self._endpoint.redact(f"{type(error).__name__}: {error}"))

    def _outcome(self, status: int, content: bytes) -> Completion | Failure:
        outcome = read_response(status, {}, content, self._endpoint.read)
        if isinstance(outcome, Failure):
            return replace(outcome, message=self._endpoint.redact(outcome.message))
        return outcome

    def _results(
        self, pieces: Iterable[bytes], read: Callable[[Any], Completion | Failure]
    ) -> Iterator[Result]:
        """Results can be far larger than memory. A line that cannot be read leaves its request without a result."""
        with tempfile.TemporaryFile() as file:
            file.writelines(pieces)
            file.seek(0)
            for line in file:
                try:
                    entry = json.loads(self._endpoint.without_key(line))
                    result = str(entry["custom_id"]), read(entry)
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    continue
                yield result


class _OpenAI(BatchService):
    def __init__(self, spec: ModelSpec, address: str, endpoint: Endpoint, http: httpx2.Client) -> None:
        import openai

        super().__init__(spec, endpoint)
        self._sdk = openai
        self._client = openai.OpenAI(
            api_key="unused", base_url=address, http_client=http, max_retries=RETRIES
        )

    def _create(self, record: Record, bodies: list[Settings], save: Callable[[], None]) -> str:
        lines = (
            {
                "custom_id": record.request_id(place),
                "method": "POST",
                "url": "/v1/chat/completions",
                "body": body,
            }
            for place, body in enumerate(bodies)
        )
        record.upload = self._client.files.create(
            file=(f"{record.name}.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines).encode()),
            purpose="batch",
            expires_after={"anchor": "created_at", "seconds": _UPLOAD_SECONDS},
        ).id
        save()
        batches = self._client.with_options(max_retries=0).batches
        return batches.create(
            input_file_id=record.upload, endpoint="/v1/chat/completions", completion_window="24h"
        ).id

    def _candidates(self, record: Record) -> Iterator[str]:
        for batch in self._client.batches.list(limit=100) if record.upload else ():  # newest first
            if batch.created_at < record.created - _CLOCK_ERROR:
                return
            if batch.input_file_id == record.upload:
                yield batch.id

    def _ending(self, batch_id: str) -> Iterator[Result] | Failure | None:
        batch = self._client.batches.retrieve(batch_id)
        files = [file for file in (batch.output_file_id, batch.error_file_id) if file]
        if batch.status == "failed" and not files:
            errors = (batch.errors.data if batch.errors else None) or []
            is_queue_full = any(error.code == "token_limit_exceeded" for error in errors)
            said = self._endpoint.redact("; ".join(str(error.message) for error in errors))
            return Failure("rate_limit" if is_queue_full else "rejected", said)
        if batch.status == "cancelled" and not files:
            return _CANCELLED
        if batch.status in ("completed", "expired", "cancelled", "failed"):
            return self._results(self._download(files), self._read_line)
        return None

    def _download(self, files: list[str]) -> Iterator[bytes]:
        for file in files:
            with self._client.files.with_streaming_response.content(file) as response:
                yield from response.iter_bytes()
            yield b"\n"

    def _read_line(self, entry: Any) -> Completion | Failure:
        if response := entry.get("response"):
            return self._outcome(response["status_code"], json.dumps(response["body"]).encode())
        known = {"batch_expired": _EXPIRED, "batch_cancelled": _CANCELLED}
        return known.get(entry["error"].get("code")) or self._outcome(500, json.dumps(entry).encode())

    def _cancel(self, batch_id: str) -> None:
        self._client.batches.cancel(batch_id)

    def _deletions(self, record: Record) -> Iterator[Callable[[], object]]:
        files = [record.upload]
        if record.id:
            batch = self._client.batches.retrieve(record.id)
            files += [batch.output_file_id, batch.error_file_id]
        return (partial(self._client.files.delete, file) for file in files if file)


class _Anthropic(BatchService):
    _STATUSES = {"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402}

    def __init__(self, spec: ModelSpec, address: str, endpoint: Endpoint, http: httpx2.Client) -> None:
        import anthropic

        super().__init__(spec, endpoint)
        self._sdk = anthropic
        self._client = anthropic.Anthropic(
            api_key="unused",
            base_url=messages_api.root(address),
            http_client=http,
            max_retries=RETRIES,
            open_telemetry=False,
        )

    def _create(self, record: Record, bodies: list[Settings], save: Callable[[], None]) -> str:
        requests = [
            {"custom_id": record.request_id(place), "params": body} for place, body in enumerate(bodies)
        ]
        # As `extra_body`, they go as they are: the SDK would otherwise walk every turn of every request.
        batches = self._client.with_options(max_retries=0).messages.batches
        return batches.create(requests=[], extra_body={"requests": requests}).id

    def _candidates(self, record: Record) -> Iterator[str]:
        for batch in self._client.messages.batches.list(limit=100):  # newest first
            if batch.created_at.timestamp() < record.created - _CLOCK_ERROR:
                return
            counts = batch.request_counts
            size = counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired
            if size == len(record.lines) and not batch.archived_at:
                yield batch.id

    def _ending(self, batch_id: str) -> Iterator[Result] | Failure | None:
        if self._client.messages.batches.retrieve(batch_id).processing_status != "ended":
            return None
        return self._results(self._download(batch_id), self._read_line)

    def _download(self, batch_id: str) -> Iterator[bytes]:
        """The SDK's own method would take the key to whatever address the batch names."""
        path = f"/v1/messages/batches/{quote(batch_id, safe='')}/results"
        with closing(self._client.get(path, cast_to=httpx2.Response, stream=True)) as response:
            yield from response.iter_bytes()

    def _read_line(self, entry: Any) -> Completion | Failure:
        result = entry["result"]
        if result["type"] == "succeeded":
            return self._outcome(200, json.dumps(result["message"]).encode())
        if result["type"] == "errored":
            status = self._STATUSES.get(result["error"]["error"]["type"], 500)
            return self._outcome(status, json.dumps(result["error"]).encode())
        return _CANCELLED if result["type"] == "canceled" else _EXPIRED

    def _cancel(self, batch_id: str) -> None:
        self._client.messages.batches.cancel(batch_id)

    def _deletions(self, record: Record) -> Iterator[Callable[[], object]]:
        if record.id:
            yield partial(self._client.messages.batches.delete, record.id)


def require_sdk(spec: ModelSpec) -> None:
    if spec.provider == "anthropic" and not find_spec("anthropic"):
        raise EvenhandError(
            f"The batches of {spec.label} need Anthropic's SDK. Run `pip install anthropic`, or install "
            "Evenhand with the extra `anthropic`."
        )


@contextmanager
def batch_service(spec: ModelSpec, address: str, endpoint: Endpoint) -> Iterator[BatchService]:
    def use_own_headers(request: httpx2.Request) -> None:
        """An SDK fills headers from the environment, whatever the address. Only a live call's may go."""
        for name in set(request.headers) - _TRANSPORT_HEADERS:
            del request.headers[name]
        request.headers.update(
            {
                name: value
                for name, value in endpoint.headers.items()
                if name.lower() not in _TRANSPORT_HEADERS
            }
        )

    require_sdk(spec)
    with httpx2.Client(
        trust_env=endpoint.uses_proxies,
        timeout=httpx2.Timeout(spec.timeout, connect=15),
        event_hooks={"request": [use_own_headers]},
    ) as http:
        yield (_Anthropic if spec.provider == "anthropic" else _OpenAI)(spec, address, endpoint, http)
