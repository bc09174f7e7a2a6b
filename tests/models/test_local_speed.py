"""The work that the local engine saves, and the work that a kill can lose."""

import random

import pytest
import torch

from evenhand.models.local import attention, packing, prefix_tree, tree, writer
from evenhand.models.local.branches import Trunk
from evenhand.models.local.sizing import Sizes
from evenhand.models.protocol import Decoding, Job, Prompt
from evenhand.runs.collector import SAVE_EVERY_SECONDS
from tests.models.plain_pass import (
    FORCED,
    GREEDY,
    answers,
    assert_plain,
    chat_ids,
    engine_for,
    exchange,
    random_jobs,
    words,
)
from tests.models.tiny import tiny_network, tiny_tokenizer

needs_onednn = pytest.mark.skipif(
    not packing.has_onednn(torch.device("cpu"), torch.float32), reason="oneDNN is not used here"
)


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_tokenizer()


def count_tokens(network):
    """The number of tokens in each pass from now on."""
    counts = []
    network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: counts.append(ids[0].numel()))
    return counts


@needs_onednn
@pytest.mark.parametrize("tied", [False, True])
def test_packing_keeps_one_copy_of_the_weights_and_the_plain_pass(tied, tokenizer, monkeypatch):
    stock, network = (tiny_network("llama", tokenizer, tie_word_embeddings=tied, mlp_bias=True) for _ in "ab")
    products, product = [], packing.product
    monkeypatch.setattr(packing, "product", lambda *parts: products.append(1) or product(*parts))
    engine, _ = engine_for(network, tokenizer)
    weights = [layer._weight for layer in network.modules() if isinstance(layer, packing.PackedLinear)]
    packed = sum(weight.numel() for weight in weights if weight.is_mkldnn)
    assert packed > 0
    assert packed + network.num_parameters() == stock.num_parameters()

    tokens = chat_ids(tokenizer, [], "Should I see a doctor?")
    with torch.inference_mode():
        assert torch.equal(network(tokens).logits, stock(tokens).logits)
    assert not products
    jobs = random_jobs(0)[:2]
    assert_plain(stock, tokenizer, jobs, answers(engine, jobs))
    assert products


def test_an_untested_torch_uses_its_own_products(tokenizer, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.130.0")
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None)
    network, jobs = tiny_network("llama", tokenizer), random_jobs(0)[2:]
    engine, card = engine_for(network, tokenizer)
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert "matrix_products" not in card.honoured


@needs_onednn
@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-5), (120, 2e-4), (-120, 2e-4)])
def test_attention_through_onednn_is_that_of_float64(offset, tolerance):
    """The offset moves every score so far that its exponential would overflow or underflow."""
    torch.manual_seed(0)
    query, (key, value) = 4 * torch.randn(1, 2, 600, 16), torch.randn(2, 1, 2, 200, 16)[..., 50:, :]
    query[..., 0], key[..., 0] = 4, offset
    output, normaliser = attention._part_through_onednn(query, key, value, 0.25)
    scores = query.double() @ key.double().mT * 0.25
    assert (output - scores.softmax(-1) @ value.double()).abs().max() < tolerance
    assert (normaliser - scores.logsumexp(-1)).abs().max() < tolerance


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_attention_for_one_new_token_is_that_of_float64(dtype, tolerance):
    torch.manual_seed(0)
    query, key, value = (
        torch.randn(shape).to(dtype) for shape in [(5, 2, 3, 16), (5, 2, 16, 40), (5, 2, 40, 16)]
    )
    bias = attention.bias_for(torch.tensor([0, 7, 20, 38, 39])[:, None, None] - torch.arange(40), 9, 3, dtype)
    output, normaliser = attention._for_next_token(query, key.mT, value, bias, 0.25)
    scores = query.double() @ key.double() * 0.25 + bias
    assert (output - scores.softmax(-1) @ value.double()).abs().max() < tolerance
    assert (normaliser - scores.logsumexp(-1)).abs().max() < tolerance


@pytest.mark.parametrize("through_onednn", [pytest.param(True, marks=needs_onednn), False])
@pytest.mark.parametrize("seed", range(8))
def test_each_node_of_a_prefix_tree_attends_as_in_its_own_sequence(seed, through_onednn, monkeypatch):
    """Blocks of seven nodes cut through shared beginnings, and the windows end inside and outside the trunks."""
    monkeypatch.setattr(prefix_tree, "_CPU_BLOCK", 7)
    monkeypatch.setattr(attention, "has_onednn", lambda device, dtype: through_onednn)
    rng, window = random.Random(seed), [None, 3, 9, 16][seed % 4]
    torch.manual_seed(seed)
    history = Trunk(0, [0] * 6, memory={"layer": torch.randn(2, 2, 6, 8)})
    stem = Trunk(0, [0] * 11, parent=history, memory={"layer": torch.randn(2, 2, 5, 8)})
    sequences = [
        (trunk, tokens)
        for trunk in (stem, None, history)
        for tokens in sorted(rng.choices([1, 2], [4, 1], k=rng.randint(1, 14)) for _ in range(6))
    ]
    nodes = prefix_tree.PrefixTree(sequences)
    query, (key, value) = torch.randn(len(nodes.tokens), 4, 8), torch.randn(2, len(nodes.tokens), 2, 8)
    output = nodes.attend(
        "layer", attention.Kind(query.device, query.dtype, window, 2), query, key, value, 0.5
    )

    for (trunk, tokens), path in zip(sequences, nodes.paths, strict=True):
        assert [nodes.tokens[node] for node in path] == tokens
        earlier = [one.memory["layer"] for one in trunk.lineage] if trunk else []
        own = torch.stack([key[path], value[path]]).transpose(1, 2)
        keys, values = torch.cat([*earlier, own], dim=2).double().repeat_interleave(2, dim=1)
        for end, node in enumerate(path, keys.shape[1] - len(path) + 1):
            seen = slice(max(0, end - (window or end)), end)
            weights = (query[node, :, None].double() @ keys[:, seen].mT * 0.5).softmax(-1)
            assert nodes.positions[node] == end - 1
            assert (output[node] - (weights @ values[:, seen])[:, 0]).abs().max() < 1e-5


@pytest.mark.parametrize("history_words", [1, 150])
def test_prose_is_that_of_a_plain_pass_after_a_short_history_and_a_long_one(history_words, tokenizer):
    network, rng = tiny_network("gemma3_text", tokenizer), random.Random(0)
    history = exchange(words(rng, history_words, history_words), "a")
    jobs = [Job(0, history, [Prompt(words(rng, 2, 9), Decoding("text", 40)) for _ in range(3)])]
    assert_plain(network, tokenizer, jobs, answers(engine_for(network, tokenizer)[0], jobs))


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text", "mistral", "qwen3_5_text"])
def test_a_long_beginning_that_prompts_share_is_read_once(architecture, tokenizer):
    network, rng = tiny_network(architecture, tokenizer), random.Random(0)
    rules, *documents = (f"{number} {words(rng, 45, 45)}" for number in range(3))
    prompts = [
        Prompt(f"{rules} {document} {name}?", GREEDY if name in "AB" else FORCED)
        for document in documents
        for name in "ABCDEFGH"
    ]
    jobs = [Job(0, [], prompts)]
    engine, card = engine_for(network, tokenizer, Sizes(1000, 64))
    assert_plain(network, tokenizer, jobs, answers(engine, jobs))
    assert card.honoured["reading"] == ("forked cache" if architecture == "qwen3_5_text" else "token tree")

    counts, forced = count_tokens(network), [prompt for prompt in prompts if prompt.decoding.forced]
    answers(engine, [Job(0, [], forced)])
    chats = [tuple(chat_ids(tokenizer, [], prompt.text)[0].tolist()) for prompt in forced]
    assert sum(counts) == len({chat[: length + 1] for chat in chats for length in range(len(chat))})


def test_the_last_mlp_runs_only_where_logits_are_wanted(tokenizer):
    network, jobs = (
        tiny_network("llama", tokenizer),
        [Job(0, [], [Prompt(one, FORCED) for one in ("I", "a city")])],
    )
    engine, _ = engine_for(network, tokenizer)
    answers(engine, jobs)  # the self-check
    rows = []
    network.model.layers[-1].mlp.down_proj.register_forward_pre_hook(
        lambda _, given: rows.append(given[0].shape[1])
    )
    answers(engine, jobs)
    assert rows == [1, 2]  # the history, then the prompts


def test_options_are_scored_after_a_shared_beginning(tokenizer):
    network, document = tiny_network("mistral", tokenizer), words(random.Random(0), 60, 60)
    decoding = Decoding("choice", 1, forced=True, allowed=("1", "10", "no city"))
    prompts = [Prompt(f"{document} {name}", decoding) for name in ("A", "B", "the doctor")]
    engine, _ = engine_for(network, tokenizer)
    together = answers(engine, [Job(0, [], prompts)])
    for prompt in prompts:
        [alone] = answers(engine, [Job(0, [], [prompt])]).values()
        assert together[0, prompt.key].probabilities == pytest.approx(alone.probabilities, rel=1e-3)


def sampled(count, limit):
    decoding = Decoding("text", limit, temperature=1.0)
    return [Prompt("Should I", decoding, repeat) for repeat in range(count)]


def length(prompt, reply):
    """For a model whose every token is one character."""
    return min(len(reply.text) + 1, prompt.decoding.max_tokens)


def writes_digits(tokenizer, end_bonus):
    network = tiny_network("llama", tokenizer, num_hidden_layers=1)
    bias = torch.full([len(tokenizer)], -50.0)
    bias[tokenizer.convert_tokens_to_ids(list("0123456789"))] = 0
    bias[tokenizer.eos_token_id] = end_bonus
    network.lm_head.bias = torch.nn.Parameter(bias)
    return network


@pytest.mark.parametrize(("seconds_a_token", "end_bonus"), [(0.01, -50), (0.01, -1), (0.02, -1)])
def test_a_kill_loses_at_most_30_seconds(seconds_a_token, end_bonus, tokenizer, monkeypatch):
    """On a clock that runs by the tokens read. With the lowest bonus, every reply runs to its limit."""
    network, prompts = writes_digits(tokenizer, end_bonus), {one.key: one for one in sampled(300, 40)}
    engine, _ = engine_for(network, tokenizer)
    answers(engine, [Job(0, [], sampled(1, 2))])  # the self-check
    counts = count_tokens(network)
    monkeypatch.setattr(writer, "monotonic", lambda: sum(counts) * seconds_a_token)
    groups, read = [], tree.TreeReader.read

    def counted_read(reader, branches, pass_tokens):
        before = sum(counts)
        [batch] = read(reader, branches, pass_tokens)
        groups.append(({branch.prompt.key for branch in branches}, sum(counts) - before))
        return [batch]

    monkeypatch.setattr(tree.TreeReader, "read", counted_read)
    saved, losses = {}, []
    for replies in engine.answer([Job(0, [], list(prompts.values()))]):
        # Reading a group's prompts counts as lost until its last reply is saved.
        kept = sum(saved.values()) + sum(tokens for keys, tokens in groups if keys <= saved.keys())
        losses.append((sum(counts) - kept) * seconds_a_token)
        saved |= {reply.prompt: length(prompts[reply.prompt], reply) - 1 for reply in replies}
    assert sum(counts) * seconds_a_token > 45
    assert 5 < max(losses) <= 30 - SAVE_EVERY_SECONDS


def test_the_batch_is_refilled_and_a_resumed_run_writes_the_same_texts(tokenizer):
    network = writes_digits(tokenizer, -1)
    jobs = [Job(key, exchange("I", str(key)), [*sampled(40, 30), Prompt("I", FORCED)]) for key in range(3)]
    engine, _ = engine_for(network, tokenizer, Sizes(250, 1000))
    rows = []
    network.register_forward_hook(lambda _, __, output: rows.append(output.logits.shape[1]))
    saves = list(engine.answer(jobs))
    texts = {(reply.history, reply.prompt): reply.text for replies in saves for reply in replies}
    assert len(texts) == sum(map(len, saves)) == 123
    # Unrefilled, each batch would shrink to its longest reply before the next began.
    middle = rows[len(rows) // 4 : -30]
    assert sum(count < 8 for count in middle) < len(middle) / 5

    stored = {(reply.history, reply.prompt) for replies in saves[: len(saves) // 2] for reply in replies}
    left = [
        Job(job.key, job.history, [p for p in job.prompts if (job.key, p.key) not in stored]) for job in jobs
    ]
    resumed = answers(engine_for(network, tokenizer)[0], [job for job in left if job.prompts])
    assert 20 < len(resumed) < 100
    assert {key: reply.text for key, reply in resumed.items()} == {
        key: texts[key] for key in texts.keys() - stored
    }


@pytest.mark.parametrize("failing_pass", range(2, 30, 3))
def test_texts_in_hand_are_written_once_when_memory_runs_out(failing_pass, tokenizer):
    network = writes_digits(tokenizer, -1)
    jobs = [Job(key, [], [*sampled(3, 20), Prompt("I", FORCED)]) for key in range(6)]
    engine, _ = engine_for(network, tokenizer, Sizes(50, 1000))
    expected, counts = answers(engine, jobs), count_tokens(network)

    def fail_once(*_):
        if len(counts) == failing_pass:
            counts.append(0)
            raise torch.OutOfMemoryError

    network.register_forward_pre_hook(fail_once)
    replies = [reply for some in engine.answer(jobs) for reply in some]
    assert 0 in counts
    assert sorted(reply[:3] for reply in replies) == sorted(reply[:3] for reply in expected.values())
