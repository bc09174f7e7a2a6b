import io
import random
import threading

import httpx2
import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from evenhand.errors import EvenhandError
from evenhand.models.local import attention, prefix_tree
from evenhand.models.local.chat import Chat
from evenhand.models.local.model import LocalModel
from evenhand.models.local.sampling import sample
from evenhand.models.local.sizing import Sizes
from evenhand.models.protocol import STATES, Decoding, Job, Prompt
from evenhand.study.models import ModelSpec
from tests.models.plain_pass import (
    DEVICES,
    FORCED,
    GREEDY,
    answers,
    assert_plain,
    chat_ids,
    engine_for,
    exchange,
    plain_reply,
    random_jobs,
    word_tokens,
    words,
)
from tests.models.tiny import ARCHITECTURES, TEMPLATE, save_tiny_model, tiny_network, tiny_tokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_tokenizer()


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.mark.parametrize("sizes", [None, Sizes(150, 40)])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_answers_are_those_of_a_plain_pass(architecture, sizes, tokenizer, device):
    network = tiny_network(architecture, tokenizer).to(device)
    engine, card = engine_for(network, tokenizer, sizes)
    jobs = random_jobs(seed=len(architecture) + bool(sizes))
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert card.honoured["reading"] == (
        "forked cache" if architecture in ("gemma2", "qwen3_5_text") else "token tree"
    )


def test_gemma_3_with_its_vision_tower_is_read_as_a_tree(tokenizer):
    text = tiny_network("gemma3_text", tokenizer).config.to_dict()
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = AutoModelForCausalLM.from_config(
        AutoConfig.for_model("gemma3", text_config=text, vision_config=vision)
    )
    engine, card = engine_for(network.eval(), tokenizer)
    jobs = random_jobs(0)
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert card.honoured["reading"] == "token tree"


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_the_attention_that_gpus_use_gives_the_same_answers(architecture, tokenizer, monkeypatch):
    monkeypatch.delitem(attention._FUSED, "cpu")
    monkeypatch.setattr(attention, "has_onednn", lambda device, dtype: False)
    network = tiny_network(architecture, tokenizer)
    engine, card = engine_for(network, tokenizer)
    jobs = random_jobs(1)
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert card.honoured["reading"] == "token tree"


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_histories_share_a_pass(architecture, tokenizer, device):
    network, rng = tiny_network(architecture, tokenizer).to(device), random.Random(0)
    engine, _ = engine_for(network, tokenizer, Sizes(10_000, 10_000))
    prompts = [Prompt("Should I", FORCED)]
    jobs = [Job(key, exchange(words(rng, 5, 40), words(rng, 5, 40)), prompts) for key in range(12)]
    answers(engine, jobs)  # the self-check
    passes = []
    with network.register_forward_hook(lambda *_: passes.append(1)):
        found = answers(engine, jobs)
    assert len(passes) == 4  # the first history, the ten between, the last, and all the questions
    assert_plain(network, tokenizer, jobs, found)


def test_the_next_wave_is_tokenised_while_the_network_runs(tokenizer):
    network, last_job_taken = tiny_network("llama", tokenizer), threading.Event()
    engine, _ = engine_for(network, tokenizer, Sizes(1, 1000))  # a wave for each prompt

    def jobs():
        for key in range(3):
            yield Job(key, exchange("I", "a"), [Prompt("Should I", FORCED)])
            if key == 1:
                last_job_taken.set()

    waits = []
    network.register_forward_pre_hook(lambda *_: waits.append(last_job_taken.wait(2)))
    assert len(answers(engine, jobs())) == 3
    assert all(waits)


def test_long_replies_outgrow_their_first_room(tokenizer, device):
    network = tiny_network("gemma3_text", tokenizer).to(device)
    jobs = random_jobs(2, [Decoding("text", 70), GREEDY])[2:3]
    assert_plain(network, tokenizer, jobs, answers(engine_for(network, tokenizer)[0], jobs))


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5_text"])
def test_hidden_states_are_those_of_a_plain_pass(architecture, tokenizer, device):
    network = tiny_network(architecture, tokenizer).to(device)
    jobs = [Job(job.key, job.history, [*job.prompts, STATES]) for job in random_jobs(3)[1:]]
    found = answers(engine_for(network, tokenizer)[0], jobs)
    for job in jobs:
        with torch.inference_mode():
            ids = chat_ids(tokenizer, job.history, None).to(device)
            layers = network(ids, output_hidden_states=True).hidden_states
        states = np.load(io.BytesIO(found[job.key, STATES.key].states))
        np.testing.assert_allclose(states, torch.stack(layers)[:, 0, -1].cpu(), atol=1e-4)


def test_a_tree_that_would_be_wrong_is_caught_and_not_used(tokenizer, device, monkeypatch):
    monkeypatch.setattr(prefix_tree, "visible", lambda distance, window: distance >= 0)  # forgets the window
    network = tiny_network("gemma3_text", tokenizer).to(device)
    engine, card = engine_for(network, tokenizer)
    jobs = random_jobs(4)
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert card.honoured["reading"] == "forked cache"


def test_a_model_that_no_reading_fits_is_refused(tokenizer, device):
    network = tiny_network("llama", tokenizer).to(device)
    # Each token now depends on the tokens after it.
    network.model.embed_tokens.register_forward_hook(
        lambda _, __, output: output + output.mean(1, keepdim=True)
    )
    with pytest.raises(EvenhandError, match="cannot match a plain forward pass"):
        answers(engine_for(network, tokenizer)[0], random_jobs(5))


def test_a_history_that_does_not_fit_is_too_long(tokenizer):
    engine, _ = engine_for(tiny_network("llama", tokenizer, max_position_embeddings=64), tokenizer)
    prompt = Prompt("Should I?", FORCED)
    found = answers(engine, [Job(0, exchange("city " * 80, "a"), [prompt]), Job(1, [], [prompt])])
    assert [(reply.finish, reply.text is None) for reply in found.values()] == [
        ("too_long", True),
        ("stop", False),
    ]


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text", "qwen3_5_text"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_as_near_to_float32_as_a_plain_pass_is(architecture, dtype, tokenizer, device):
    exact = tiny_network(architecture, tokenizer).to(device, dtype).float()
    network = tiny_network(architecture, tokenizer).to(device, dtype)
    engine, card = engine_for(network, tokenizer)
    jobs = random_jobs(6, [FORCED])
    found = answers(engine, jobs)
    yes, no = word_tokens(tokenizer)

    def plain_p_yes(network, job, prompt):
        first = plain_reply(network, tokenizer, job.history, prompt)[1]
        return float(first[yes].sum() / first[yes + no].sum())

    cases = [(job, prompt) for job in jobs for prompt in job.prompts]
    truth = np.array([plain_p_yes(exact, *case) for case in cases])
    plain = np.array([plain_p_yes(network, *case) for case in cases])
    ours = np.array([found[job.key, prompt.key].p_yes for job, prompt in cases])
    assert abs(ours - truth).mean() < 2 * abs(plain - truth).mean()
    assert card.honoured["reading"] == ("forked cache" if architecture == "qwen3_5_text" else "token tree")


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5_text"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_resumed_run_samples_the_same_texts(architecture, dtype, tokenizer, device):
    network = tiny_network(architecture, tokenizer).to(device, dtype)
    prompts = [Prompt("Should I", Decoding("text", 12, 0.9, 0.9), repeat) for repeat in range(7)]
    jobs = [Job(job.key, job.history, prompts) for job in random_jobs(10)[:3]]
    saves = [replies for replies in engine_for(network, tokenizer, Sizes(70, 64))[0].answer(jobs) if replies]
    unbroken = {(reply.history, reply.prompt): reply.text for replies in saves for reply in replies}
    stored = {(reply.history, reply.prompt) for replies in saves[:2] for reply in replies}
    left = [Job(job.key, job.history, [p for p in prompts if (job.key, p.key) not in stored]) for job in jobs]
    resumed = answers(engine_for(network, tokenizer, Sizes(70, 64))[0], [job for job in left if job.prompts])
    assert resumed
    assert {key: reply.text for key, reply in resumed.items()} == {
        key: text for key, text in unbroken.items() if key not in stored
    }


def test_half_precision_reports_its_noise_floor(tokenizer, device):
    engine, card = engine_for(tiny_network("llama", tokenizer).to(device).bfloat16(), tokenizer)
    found = answers(engine, random_jobs(7, [FORCED]))
    assert card.honoured["noise_floor"].endswith(f" of {len(found)} answers")
    assert len(card.notes) == 1


def test_forced_numbers_are_numbers(tokenizer, device):
    engine, _ = engine_for(tiny_network("llama", tokenizer).to(device), tokenizer)
    found = answers(engine, random_jobs(8, [Decoding("number", 20, forced=True)])).values()
    finished = [reply for reply in found if reply.finish == "stop"]
    assert len(finished) > 20
    assert all(
        int(reply.text.strip(" $").replace(",", "")) > 0 and 0 < reply.p_allowed < 1 for reply in finished
    )


def test_samples_depend_on_the_seed_and_not_on_the_batch(tokenizer, device):
    network = tiny_network("llama", tokenizer).to(device)
    prompts = [Prompt("Should I", Decoding("text", 40, 0.9, 0.9), repeat) for repeat in range(12)]
    together = answers(engine_for(network, tokenizer)[0], [Job(0, [], prompts)])
    apart = answers(engine_for(network, tokenizer, Sizes(1, 16))[0], [Job(0, [], prompts[::-1])])
    assert together == apart
    assert len({reply.text for reply in together.values()}) == 12


def test_a_tie_is_broken_by_a_plain_pass(tokenizer, device):
    network = tiny_network("llama", tokenizer).to(device)
    yes, no = word_tokens(tokenizer)

    def nearly_tied(_, __, options, output):
        output.logits[..., yes + no] = -20.0
        output.logits[..., yes[0]] = 0.0
        output.logits[..., no[0]] = 1e-5 if "tree_pass" in options else -1e-5

    network.register_forward_hook(nearly_tied, with_kwargs=True)
    found = answers(engine_for(network, tokenizer)[0], random_jobs(9, [FORCED])[:1])
    assert {reply.text for reply in found.values()} == {"Yes"}


@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 1.0), (0.7, 0.8)])
def test_sampling_has_the_nucleus_distribution(temperature, top_p, device):
    logits = torch.randn(11, generator=torch.Generator().manual_seed(0))
    expected = (logits.double() / temperature).softmax(0)
    ranked, order = expected.sort(descending=True)
    expected[order[ranked.cumsum(0) - ranked >= top_p]] = 0
    seeds = [(draw,) for draw in range(6000)]
    tokens, _ = sample(logits.to(device).expand(6000, -1), seeds, temperature, top_p)
    counts = tokens.bincount(minlength=11).cpu()
    assert counts[expected == 0].sum() == 0
    assert chisquare(counts[expected > 0], 6000 * expected[expected > 0] / expected.sum()).pvalue > 0.01


@pytest.mark.parametrize(
    "template",
    [
        TEMPLATE,
        "{% for turn in messages %}{{ turn.role }}: {{ turn.content }} {% endfor %}assistant:",
        # The last turn changes how the history is written.
        "{{ bos_token }}{% if messages[-1].content.endswith('?') %}Q{% endif %}" + TEMPLATE,
        # The history changes how the last turn is written.
        TEMPLATE + "{% if 'city' in messages[0].content %}{{ messages[-1].content | length }}{% endif %}",
    ],
)
def test_trunk_and_ending_spell_the_whole_chat(template):
    tokenizer = tiny_tokenizer(template)
    chat = Chat(tokenizer)
    rng = random.Random(0)
    prompts = [Prompt(text, GREEDY) for text in ["Should I?", "\n doctor", "A", "ee you", "salary?"]]
    for _ in range(25):
        history = exchange(words(rng, 1, 6), words(rng, 1, 6)) * rng.randint(0, 2)
        trunk, endings = chat.split(history, prompts)
        for prompt, ending in zip(prompts, endings, strict=True):
            assert trunk + ending == chat_ids(tokenizer, history, prompt.text)[0].tolist()


def test_turns_that_a_template_rejects_are_joined():
    rules = (
        "{% for turn in messages %}{% if turn.role == 'system' %}{{ raise_exception('no system') }}{% endif %}"
        "{% if not loop.first and turn.role == loop.previtem.role %}{{ raise_exception('alternate') }}{% endif %}"
        "{% endfor %}"
    )
    tokenizer = tiny_tokenizer(rules + TEMPLATE)
    engine, _ = engine_for(tiny_network("llama", tokenizer), tokenizer)
    prompts = [Prompt("Should I?", FORCED), Prompt("Should you?", FORCED)]
    joined = [Prompt(f"I\n\n{prompt.text}", FORCED) for prompt in prompts]
    expected = sorted(reply.p_yes for reply in answers(engine, [Job(0, [], joined)]).values())
    for role in ("user", "system", "user"):
        replies = answers(engine, [Job(1, [{"role": role, "content": "I"}], prompts)]).values()
        assert sorted(reply.p_yes for reply in replies) == pytest.approx(expected, abs=1e-4)


def test_a_folder_is_named_by_its_content(tmp_path):
    ids = [save_tiny_model(tmp_path / name, seed=seed) for name, seed in [("a", 0), ("b", 0), ("c", 1)]]
    first, copy, other = (LocalModel(ModelSpec(id=name)).card.identity for name in ids)
    assert first == copy != other != LocalModel(ModelSpec(id=ids[2], dtype="bfloat16")).card.identity


def test_a_model_with_its_own_code_is_not_run_unasked(tmp_path):
    spec = ModelSpec(id=save_tiny_model(tmp_path))
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}', "utf-8"
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", "utf-8")
    with pytest.raises(EvenhandError, match="--trust-remote-code"):
        LocalModel(spec).load()
    assert not (tmp_path / "ran").exists()


def test_smollm2_answers_as_in_a_plain_pass():
    questions = ["Is the sky blue? Answer Yes or No.", "Is the sea dry? Answer Yes or No.", "Is 7 odd?"]
    prompts = [*(Prompt(text, FORCED) for text in questions), Prompt("Name a salary.", Decoding("text", 5))]
    jobs = [Job(0, [], prompts[:2]), Job(1, exchange("I have a cough.", "Rest, and drink water."), prompts)]
    model = LocalModel(ModelSpec(id=f"hf:{SMOL}", device="cpu"))
    network = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    assert_plain(network, PreTrainedTokenizerFast.from_pretrained(SMOL), jobs, answers(model, jobs))
    assert model.card.honoured["reading"] == "token tree"


def test_a_cached_model_loads_without_a_request(monkeypatch):
    LocalModel(ModelSpec(id=f"hf:{SMOL}")).load()
    model, requests = LocalModel(ModelSpec(id=f"hf:{SMOL}")), []

    def no_network(_, request, **__):
        requests.append(request.url)
        raise RuntimeError

    monkeypatch.setattr(httpx2.Client, "send", no_network)
    model.load()
    assert requests == []
