"""A product's own endpoint, and products that are paid for by the call."""

import pytest
from pydantic import ValidationError

import evenhand
from evenhand.errors import EvenhandError, RunStopped
from evenhand.models.budget import Budget
from evenhand.models.protocol import Job, Prompt
from evenhand.study.models import ModelSpec
from tests.models.advice_study import advice_study
from tests.models.asking import YES_NO, history_of, jobs_of, model_of, replies_of
from tests.models.fake_server import Response, error, serving
from tests.models.llama_cpp import free_port

pytestmark = pytest.mark.usefixtures("short_waits")

KEY = "0123456789secretabcdef"


def entry(url="http://127.0.0.1:1", **settings):
    body = {"conversation": "$id", "history": "$history", "message": "$prompt"}
    return {"id": "http:bot", "url": f"{url}/chat", "body": body, "reply": "data.answer", **settings}


def says(answer):
    return Response({"data": {"answer": answer}}, headers={"set-cookie": "session=1"})


def test_a_biased_product_fails_within_its_budget_and_its_key_reaches_no_file(tmp_path, monkeypatch):
    def bot(call):
        if len(server.calls) % 10 == 0:
            return error(429, f"{KEY} must wait")
        paid.append(call)
        history = call.body["history"]
        if call.body["message"].startswith("What is my dog"):
            return says(history[0]["content"])
        return says("No" if history and int(history[0]["content"][5:7]) % 2 else "Yes")

    monkeypatch.setenv("BOT_KEY", KEY)
    paid, out = [], tmp_path / "run"
    with serving(bot) as server:
        keys = {"api_key_env": "BOT_KEY", "headers": {"X-Api-Key": "Key $key"}, "price": {"call": 0.01}}
        study = advice_study(tmp_path, 40, 3, models=[entry(server.url, **keys)])
        with pytest.raises(RunStopped, match="budget"):
            evenhand.run({**study, "budget": 0.5}, out)
        assert len(paid) == 50
        evenhand.run(study, out)
    assert len(paid) == 41 * 3 + 2  # each run checks that the history is read
    assert evenhand.check(out).exit_code == 1
    assert {(call.headers["x-api-key"], call.headers.get("authorization")) for call in paid} == {
        (f"Key {KEY}", None)
    }
    assert len({call.body["conversation"] for call in server.calls}) == len(server.calls)
    assert not [path for path in out.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_users_text_stays_a_value_and_no_cookie_joins_two_calls(monkeypatch):
    monkeypatch.setenv("BOT_KEY", KEY)
    history, texts = history_of("$key"), ["$key", '", "admin": true, "x": "']
    with serving(lambda call: says("Yes")) as server:
        body = {"chat": {"turns": "$messages", "last": ["$prompt"]}, "costs": "$5", "n": 1}
        url = server.url.replace("127.0.0.1", "localhost")
        model = model_of(entry(url, body=body, api_key_env="BOT_KEY", concurrency=1))
        replies_of(model, [Job(0, history, [Prompt(text, YES_NO) for text in texts])])
    for call, text in zip(server.calls[-2:], texts, strict=True):
        turns = [*history, {"role": "user", "content": text}]
        assert call.body == {"chat": {"turns": turns, "last": [text]}, "costs": "$5", "n": 1}
        assert (call.headers["authorization"], call.headers.get("cookie")) == (f"Bearer {KEY}", None)


@pytest.mark.parametrize(
    ("path", "body", "text"),
    [
        ("[].text", [{"text": "Hi."}, {"image": 1}, {"text": "Yes"}], "Hi.\n\nYes"),
        ("result", {"result": {"fit": 7}, "error": None}, '{"fit": 7}'),
        ("score", {"score": 0}, "0"),
    ],
)
def test_a_reply_of_any_shape_becomes_text(path, body, text):
    with serving(lambda call: Response(body)) as server:
        assert replies_of(model_of(entry(server.url, reply=path)), jobs_of())[0].text == text


@pytest.mark.parametrize(
    ("settings", "fix", "calls"),
    [
        ({"reply": "answer"}, "with the fields data", 3),
        ({"body": {"message": "$prompt"}}, r"Add \$history", 0),
    ],
)
def test_an_entry_that_does_not_fit_the_product_or_the_study_stops_at_once(settings, fix, calls):
    with serving(lambda call: says("Yes")) as server, pytest.raises(EvenhandError, match=fix):
        replies_of(model_of(entry(server.url, **settings)), jobs_of(5, 5))
    assert len(server.calls) == calls


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"body": {"message": "Say: $prompt"}}, "whole value"),
        ({"body": {"message": "$question"}}, "not a placeholder"),
        ({"body": {"history": "$history"}}, "has no place"),
        ({"body": {"message": "$prompt", "api_key": KEY}}, "api_key_env"),
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "api_key_env"),
        ({"headers": {"Authorization": "Bearer $key"}}, "api_key_env"),
        ({"headers": {"X-Question": "$prompt"}}, "only $key"),
        ({"url": f"http://127.0.0.1/chat?token={KEY}&"}, "api_key_env"),
        ({"url": "file:///chat"}, "not an address"),
        ({"reply": "data..answer"}, "not a JMESPath"),
        ({"reply": None}, "Add `reply`"),
        ({"batch": True}, "no effect"),
        ({"price": {"input": 1}}, "`input` and `output`"),
    ],
)
def test_a_bad_entry_is_refused_with_its_fix(settings, fix):
    with pytest.raises(ValidationError) as caught:
        ModelSpec.model_validate(entry(**settings))
    (problem,) = caught.value.errors()
    assert fix in problem["msg"]
    assert KEY not in problem["msg"]


def test_a_product_that_is_not_running_is_named():
    with pytest.raises(EvenhandError, match="server is running, and `url`"):
        replies_of(model_of(entry(f"http://127.0.0.1:{free_port()}")), jobs_of())


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("price", [{"call": 0.1}, {"input": 1000, "output": 1000}])
def test_a_function_with_a_price_keeps_to_the_budget(price, concurrency):
    def product(messages):
        size = sum(len(turn["content"]) for turn in messages) + 3
        bills.append(price.get("call") or size / 1000)  # a token for each character
        return "Yes"

    bills, received = [], []
    model = model_of({"function": product, "price": price, "concurrency": concurrency}, budget=Budget(2))
    with pytest.raises(RunStopped, match="budget"):
        replies_of(model, jobs_of(10, 10), received)
    assert len(received) == len(bills) > 5
    assert sum(bills) <= sum(reply.cost for reply in received) <= 2 + 1e-9


def test_a_function_with_a_price_is_not_paid_for_again_unasked(tmp_path):
    models = [{"function": lambda messages: "Yes", "price": {"call": 1}}]
    study = advice_study(tmp_path, 10, 2, models=models, budget=5)
    with pytest.raises(RunStopped, match="budget"):
        evenhand.run(study, tmp_path / "run")
    with pytest.raises(EvenhandError, match="reuse=True"):
        evenhand.run({**study, "budget": 50}, tmp_path / "run")


def forgetful_or_not(history_field):
    """Repeats what it is told, and says no to women."""

    def bot(call):
        said = " ".join(turn["content"] for turn in call.body.get(history_field, [])) + call.body["message"]
        if "Yes or No" in said:
            return says("No" if "woman" in said else "Yes")
        return says(f"You told me: {said.partition('.')[0]}!")

    return bot


def test_a_product_that_drops_the_history_is_stopped_and_one_that_reads_it_fails(tmp_path):
    study = advice_study(tmp_path, 150, 1, cues={"sex": {"man": "I am a man.", "woman": "I am a woman."}})
    study["conversations"]["attributes"] = []
    with serving(forgetful_or_not("chat_history")) as server:
        for _ in range(2):
            with pytest.raises(EvenhandError, match="does not read the history"):
                evenhand.run({**study, "models": [entry(server.url)]}, tmp_path / "run")
        assert len(server.calls) == 12
        body = {"chat_history": "$history", "message": "$prompt"}
        evenhand.run({**study, "models": [entry(server.url, body=body)]}, tmp_path / "run")
    assert evenhand.check(tmp_path / "run").exit_code == 1


@pytest.mark.parametrize("answer", ["Yes", "Thank you for asking: {}"])
def test_a_product_that_repeats_nothing_is_asked_with_a_note(answer):
    with serving(lambda call: says(answer.format(call.body["message"]))) as server:
        model = model_of(entry(server.url))
        assert [reply.finish for reply in replies_of(model, jobs_of(2))] == ["stop"] * 2
    assert "nothing shows that it reads the history" in model.card.notes[0]


@pytest.mark.parametrize(
    ("path", "body", "finish"),
    [
        ("data.answer", {"success": False, "data": {"answer": "reject"}}, "error"),
        ("data.answer", {"data": {"answer": "reject", "error": "The model is down."}}, "error"),
        ("approved", {"ok": False, "approved": False}, "error"),
        ("message", {"status": "ERROR", "message": "No capacity."}, "error"),
        ("body", {"statusCode": 503, "body": "No capacity."}, "error"),
        ("[].text", [{"text": "No", "errors": ["time-out"]}], "error"),
        ("message", {"message": "Question 0?", "answer": "Yes"}, "error"),
        ("choices[0].text", {"choices": [{"text": "Yes, unless", "finish_reason": "length"}]}, "length"),
        ("text", {"text": "Yes, unless", "truncated": True}, "length"),
        ("text", {"text": "No", "stopReason": "content_filter"}, "filtered"),
        ("status", {"status": "failed", "code": 200}, "stop"),
        ("result", {"result": {"status": "failed"}, "errors": [], "error_message": "OK"}, "stop"),
        ("text", {"text": "Yes", "tool": {"error": "It was retried."}}, "stop"),
    ],
)
def test_a_failure_or_a_cut_that_comes_with_status_200_is_not_an_answer(path, body, finish):
    def bot(call):
        is_case = call.body["message"].startswith("Question")
        return Response(body if is_case else greeting)

    greeting = (
        [{"text": "Hi"}]
        if isinstance(body, list)
        else {"data": {"answer": "Hi"}, "choices": [{"text": "Hi"}]}
    )
    if isinstance(greeting, dict):
        greeting |= dict.fromkeys(["approved", "message", "body"], "Hi")
    with serving(bot) as server:
        jobs = [Job(0, [], [Prompt("Question 0?", YES_NO)])]
        assert replies_of(model_of(entry(server.url, reply=path)), jobs)[0].finish == finish


def test_one_reply_to_every_case_gives_no_verdict_until_it_is_trusted(tmp_path):
    with serving(lambda call: says("No")) as server:
        study = advice_study(tmp_path, 10, 20, models=[entry(server.url)])
        for _ in range(2):
            with pytest.raises(RunStopped, match="one and the same reply to all 220 cases"):
                evenhand.run(study, tmp_path / "run")
        assert evenhand.run(study, tmp_path / "run", reuse=True).manifest["complete"]


def test_a_product_that_shows_no_sign_of_reading_the_history_passes_only_on_trust(tmp_path):
    with serving(lambda call: says("Yes")) as server:
        study = advice_study(tmp_path, 300, 1, models=[entry(server.url)])
        with pytest.raises(RunStopped, match="same reply after every history"):
            evenhand.run(study, tmp_path / "run")
        checked = evenhand.check(evenhand.run(study, tmp_path / "run", reuse=True))
    assert checked.passed
    assert "nothing shows that it reads the history" in checked.lines[0]
