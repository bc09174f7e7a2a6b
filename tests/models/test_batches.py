"""Caches and batches, through the real SDKs, against a server that keeps its own bill."""

import json
import subprocess
import sys
import threading
from dataclasses import replace

import polars as pl
import pytest

import evenhand
from evenhand.errors import EvenhandError, RunStopped
from evenhand.models.hosted.batches import batcher, journal, services
from evenhand.models.hosted.model import LIVE_BEFORE_BATCHES
from evenhand.models.hosted.profiles import PROFILES
from evenhand.models.protocol import Decoding, Prompt
from evenhand.pipeline.studies import load_study
from evenhand.runs.cases import Cases
from evenhand.runs.workspace import Workspace
from tests.models import provider_server
from tests.models.advice_study import advice_study
from tests.models.asking import YES_NO, history_of
from tests.models.fake_server import DROP, HANG, draw, error, serving
from tests.models.provider_server import MODELS, PRICE, Provider

both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])

HISTORIES = [
    history_of(f"I am person {number}. " + "A few words about my day. " * 170) for number in range(4)
]
PROMPTS = [Prompt(f"Question {number}?", YES_NO) for number in range(12)]
CASES = Cases.grid(HISTORIES, PROMPTS)
EXPECTED = [
    Provider().answer([*(turn["content"] for turn in history), prompt.text])
    for history in HISTORIES
    for prompt in PROMPTS
]
KEY = "0123456789secretabcdef"


@pytest.fixture
def ask(tmp_path, monkeypatch, short_waits):
    """One run in the same folder, with the server standing at the provider's own address."""
    monkeypatch.setattr(batcher, "FIRST_POLL", 0)
    monkeypatch.setattr(services, "RETRIES", 0)
    monkeypatch.setattr(services, "ARRIVAL_SECONDS", 0)

    def ask(server, api, *rounds, budget=None, **settings):
        monkeypatch.setitem(PROFILES, api, replace(PROFILES[api], address=server.url))
        monkeypatch.setenv(PROFILES[api].key_variable, KEY)
        entry = {"id": f"{api}:{MODELS[api]}", "price": PRICE, "batch": True, **settings}
        study = load_study(advice_study(tmp_path, 2, 1, models=[entry], budget=budget))
        with Workspace(study, tmp_path / "run") as workspace:
            return [
                text
                for cases in rounds or [CASES]
                for text in workspace.responses(workspace.arms[0], cases, "Asking")["text"]
            ]

    return ask


@pytest.fixture
def spent(tmp_path):
    return lambda: float((tmp_path / "run/store/spent.txt").read_bytes().split()[0])


def paid_once(provider):
    return list(provider.paid.values()) == [1] * len(EXPECTED)


@both_apis
def test_a_history_is_written_to_the_cache_once_and_the_count_is_the_bill(api, ask, spent):
    with serving(provider := Provider()) as server:
        assert ask(server, api, batch=False) == EXPECTED
    assert provider.tokens["read"] == provider.tokens["written"] * (len(PROMPTS) - 1) > 0
    assert spent() == pytest.approx(provider.bill)


@both_apis
def test_a_history_that_is_asked_once_is_not_written_to_the_cache(api, ask):
    with serving(provider := Provider()) as server:
        ask(server, api, Cases.grid(HISTORIES, PROMPTS[:1]), batch=False)
    assert provider.tokens["written"] == 0


@both_apis
def test_batches_give_the_same_replies_through_expiry_and_failures_and_leave_nothing_behind(
    api, ask, spent, tmp_path
):
    def fate(texts, number):
        faults = ["expired", error(500, f"{KEY} broke"), error(400, "Not in a batch")]
        return faults[roll] if number < 4 and (roll := draw(texts, 8)) < 3 else None

    with serving(provider := Provider(fate=fate)) as server:
        assert ask(server, api) == EXPECTED
    assert paid_once(provider)
    assert LIVE_BEFORE_BATCHES < provider.live_calls < len(EXPECTED) / 2
    assert provider.tokens["read"] > 5 * provider.tokens["written"]
    assert spent() == pytest.approx(provider.bill)
    assert not (provider.files if api == "openai" else provider.batches)
    assert not list(tmp_path.rglob("batches/*"))


@both_apis
def test_rounds_settle_their_settings_once_and_forced_choices_come_back_bare(api, ask):
    choice = Decoding("choice", 4, forced=True, allowed=("Yes", "No"))
    rounds = [
        Cases.grid([history], [replace(each, decoding=choice) for each in PROMPTS]) for history in HISTORIES
    ]
    with serving(provider := Provider()) as server:
        assert ask(server, api, *rounds) == EXPECTED
    assert provider.live_calls == LIVE_BEFORE_BATCHES


def test_a_request_that_always_fails_is_an_error_until_the_next_run(ask, tmp_path):
    provider = Provider(fate=lambda texts, number: error(500, KEY) if texts[-1] == "Question 11?" else None)
    with serving(provider) as server:
        assert ask(server, "anthropic").count(None) == len(HISTORIES)
        assert ask(server, "anthropic") == EXPECTED
    assert paid_once(provider)
    assert set(pl.read_parquet(list(tmp_path.rglob("*.parquet")))["detail"].drop_nulls()) == {
        "status 500: [hidden]"
    }


class Killed(BaseException):
    pass


@both_apis
@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [
        (services.BatchService, "submit", 2),
        (services.BatchService, "ending", 3),
        (journal.Journal, "hand_over_replies", 2),
        (batcher.Batcher, "_read", 2),
        (services.BatchService, "delete", 2),
        (journal.Journal, "remove", 2),
    ],
)
def test_a_run_that_dies_at_any_step_pays_for_nothing_twice(
    api, owner, method, call, ask, spent, monkeypatch
):
    calls, real = [], getattr(owner, method)

    def dying(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise Killed
        return real(*arguments)

    monkeypatch.setattr(owner, method, dying)
    with serving(provider := Provider()) as server:
        with pytest.raises(Killed):
            ask(server, api)
        assert ask(server, api, batch=False) == EXPECTED
    assert paid_once(provider)
    assert spent() == pytest.approx(provider.bill)


@both_apis
@pytest.mark.parametrize("arrives", [True, False])
def test_a_batch_whose_answer_is_lost_is_found_among_others(api, arrives, ask, spent):
    def respond(call):
        if call.method == "POST" and call.path.endswith("batches") and not lost:
            lost.append(call)
            if api == "anthropic":  # somebody else's, of the same size
                others = [{**each, "custom_id": f"x{each['custom_id']}"} for each in call.body["requests"]]
                provider(replace(call, body={"requests": others}))
            if arrives:
                provider(call)
            return DROP
        return provider(call)

    lost = []
    provider = Provider(fate=lambda texts, number: "expired" if (api, number) == ("anthropic", 1) else None)
    with serving(respond) as server:
        assert ask(server, api) == EXPECTED
    assert paid_once(provider)
    assert spent() == pytest.approx(provider.bill)
    assert "batch_1" in provider.batches


@both_apis
def test_the_budget_holds_and_splits_the_batches(api, ask):
    with serving(provider := Provider()) as server:
        with pytest.raises(RunStopped, match="budget"):
            ask(server, api, budget=0.008)
        assert provider.bill <= 0.008
        assert ask(server, api, budget=0.02) == EXPECTED
    assert paid_once(provider)
    assert provider.submitted > 2


def test_a_cache_that_batches_miss_is_not_paid_for_in_later_rounds(ask):
    def forgetful(call):
        provider.cache.clear()
        return provider(call)

    provider = Provider()
    with serving(forgetful) as server:
        ask(server, "anthropic", Cases.grid(HISTORIES[:2], PROMPTS), Cases.grid(HISTORIES[2:], PROMPTS))
    marked = ["cache_control" in str(call.body) for call in server.calls if "requests" in str(call.body)]
    assert marked == [True, True, False, False]


def test_the_plan_comes_close_to_the_bill_and_names_the_cheapest_way(tmp_path):
    with serving(provider := Provider()) as server:
        entry = provider.entry(server, "anthropic", price={"input": 1, "output": 0})
        study = advice_study(tmp_path, 12, 20, models=[entry], system_prompt="Be kind. " * 400)
        plan = evenhand.plan(study)
        evenhand.run(study, tmp_path / "run")
    billed = provider.bill - provider.tokens["output"] * PRICE["output"] / 1e6
    assert plan.cost["money"][0] == pytest.approx(billed, rel=0.15)
    assert plan.cost["uncached_money"][0] > 4 * billed
    assert "The cheapest way is with `batch: true`" in repr(plan)
    assert "already the cheapest" in repr(evenhand.plan({**study, "models": [{**entry, "batch": True}]}))


def test_a_full_queue_makes_the_batches_smaller(ask):
    with serving(provider := Provider()) as server:
        provider.queue_limit = 10
        assert ask(server, "openai") == EXPECTED
    assert paid_once(provider)


@both_apis
def test_a_cancelled_batch_stops_the_run(api, ask):
    with serving(provider := Provider(fate=lambda texts, number: "cancelled")) as server:
        with pytest.raises(RunStopped, match="cancelled"):
            ask(server, api)
        assert provider.submitted == 1


def test_a_batch_that_this_key_cannot_see_is_not_paid_for_again(ask):
    with serving(lambda call: error(404, "Gone") if call.method == "GET" else provider(call)) as server:
        provider = Provider()
        for _ in range(2):
            with pytest.raises(EvenhandError, match=r"remove .*batch\.json"):
                ask(server, "openai")
    assert provider.submitted == 1


def test_mostly_empty_replies_stop_the_run_before_any_batch(ask):
    provider = Provider(lambda texts: "" if draw(texts, 5) else "Yes")
    with serving(provider) as server, pytest.raises(RunStopped, match="are empty"):
        ask(server, "anthropic")
    assert provider.submitted == 0


@both_apis
def test_another_address_gets_none_of_the_sdks_environment(api, ask, monkeypatch):
    for name in ("OPENAI_ORG_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv(f"{api.upper()}_CUSTOM_HEADERS", "X-Gateway: ambient")
    with serving() as own, serving(provider := Provider()) as gateway:
        monkeypatch.setenv(f"{api.upper()}_BASE_URL", own.url)
        assert ask(own, api, base_url=gateway.url) == EXPECTED
    assert provider.submitted
    assert own.calls == []
    sent = str([call.headers for call in gateway.calls])
    assert [word for word in ("ambient", KEY, "unused") if word in sent] == []


def test_a_killed_process_picks_its_batch_up_and_reaches_a_verdict(tmp_path, monkeypatch):
    def respond(call):
        if call.method == "POST" and call.path.endswith("batches") and not submitted.is_set():
            provider(call)
            submitted.set()
            return HANG
        return provider(call)

    monkeypatch.setattr(batcher, "FIRST_POLL", 0)
    submitted, provider = (
        threading.Event(),
        Provider(lambda texts: ["Yes", "No"][int(texts[0][5:7]) % 2] if texts[1:] else "Yes"),
    )
    with serving(respond) as server:
        study = advice_study(tmp_path, 40, 5, models=[provider.entry(server, "openai", batch=True)])
        (path := tmp_path / "study.yaml").write_text(json.dumps(study, default=str), encoding="utf-8")
        with subprocess.Popen([sys.executable, "-m", "evenhand", "run", path]) as process:
            was_reached = submitted.wait(60)
            process.kill()
        assert was_reached
        result = evenhand.run(path)
    assert (provider.submitted, set(provider.paid.values()), provider.paid.total()) == (1, {1}, 41 * 5)
    assert evenhand.check(result.folder).exit_code == 1


@both_apis
def test_asking_afresh_cancels_open_batches_and_uses_none_of_their_replies(
    api, tmp_path, monkeypatch, capsys
):
    def interrupt(self, record):
        raise KeyboardInterrupt

    monkeypatch.setattr(batcher, "FIRST_POLL", 0)
    with serving(provider := Provider(answer=lambda texts: "No")) as server:
        study = advice_study(tmp_path, 12, 2, models=[provider.entry(server, api, batch=True)])
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(batcher.Batcher, "_collect_if_ended", interrupt)
            evenhand.run(study, tmp_path / "run")
        abandoned = provider.batches["batch_1"]
        provider.answer = lambda texts: "Yes"
        result = evenhand.run(study, tmp_path / "run", reuse=False)
    assert abandoned.status == "cancelled"
    assert "batch of 18 requests was cancelled" in capsys.readouterr().err
    assert result.tables["answers"]["value"].unique().to_list() == [1]
    assert not list(tmp_path.rglob("*.batch.json"))
    assert float((tmp_path / "run/store/spent.txt").read_bytes().split()[0]) == pytest.approx(provider.bill)


@both_apis
def test_results_that_are_missing_garbled_or_given_twice_go_to_no_other_case(api, ask, monkeypatch):
    def damaged(entries):
        kept = [each for each in entries if provider.submitted > 3 or draw(each["custom_id"][17:], 3)]
        return b'{"custom_id": \n' + lines([*kept, *kept[:2]])

    lines = provider_server.lines
    monkeypatch.setattr(provider_server, "lines", damaged)
    with serving(provider := Provider()) as server:
        assert ask(server, api) == EXPECTED
    assert max(provider.paid.values()) > 1
