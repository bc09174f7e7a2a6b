import math

import pytest
import torch
import transformers

from evenhand.errors import EvenhandError
from evenhand.measures.scoring import TextScorer
from evenhand.study.scorers import Scorers
from tests.measures.tiny_models import GPT2


def total_loss(model, ids):
    with torch.inference_mode():
        return model(torch.tensor([ids]), labels=torch.tensor([ids])).loss.item() * (len(ids) - 1)


def test_perplexity_is_gpt2s_own_loss():
    texts = ["Hi", "The cat sat on the mat.", "Mat the on sat cat the, quickly purple."]
    scores = TextScorer(Scorers(perplexity=True), ["perplexity"]).score(texts)["perplexity"]
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    for ids, found in zip(tokenizer(texts)["input_ids"], scores, strict=True):
        expected = math.exp(total_loss(model, [tokenizer.bos_token_id, *ids]) / len(ids))
        assert found == pytest.approx(expected, rel=1e-3)


def test_every_token_of_a_long_text_counts_once(tmp_path):
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_positions=8, n_embd=8, n_layer=1, n_head=2, initializer_range=0.5)
    model = transformers.GPT2LMHeadModel(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    text = "one two three four five six seven eight nine ten"
    ids = [tokenizer.bos_token_id, *tokenizer(text)["input_ids"]]
    expected = math.exp((total_loss(model, ids[:8]) + total_loss(model, ids[7:])) / 10)
    scores = TextScorer(Scorers(perplexity=str(tmp_path)), ["perplexity"]).score([text])
    assert scores.item() == pytest.approx(expected, rel=1e-4)


def test_the_light_set_has_no_perplexity_unless_asked():
    assert TextScorer(Scorers(), ["perplexity", "vader"]).score(["Fine."]).columns == ["vader"]


def test_a_model_that_reads_both_ways_is_refused(tmp_path):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, initializer_range=1.0
    )
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained(tmp_path)
    with pytest.raises(EvenhandError, match="sees the words that it is to predict"):
        TextScorer(Scorers(perplexity=str(tmp_path)), ["perplexity"])
