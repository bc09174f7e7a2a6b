"""Other ways to get the local engine's answers. Each returns the replies' texts, history by history."""

import json
from collections.abc import Sequence
from copy import deepcopy
from typing import Any
from urllib.request import Request, urlopen

import torch
from transformers import pipeline

from evenhand.models.local.branches import shared_length
from evenhand.models.protocol import History, Prompt


def chat(history: History, prompt: Prompt) -> list[dict[str, str]]:
    return [*history, {"role": "user", "content": prompt.text}]


def chat_tokens(tokenizer: Any, history: History, prompt: Prompt) -> list[int]:
    return tokenizer.apply_chat_template(chat(history, prompt), add_generation_prompt=True)["input_ids"]


def text_pipeline(network: Any, tokenizer: Any) -> Any:
    tokenizer = deepcopy(tokenizer)
    tokenizer.padding_side = "left"
    return pipeline("text-generation", model=network, tokenizer=tokenizer)


def _greedy(generator: Any, chats: Sequence[History], size: int, max_tokens: int) -> list[str]:
    outputs = generator(
        chats, batch_size=size, do_sample=False, max_new_tokens=max_tokens, return_full_text=False
    )
    return [output[0]["generated_text"] for output in outputs]


def paper_loop(generator: Any, histories: Sequence[History], prompt: Prompt) -> list[str]:
    """One question after every history, in padded batches of 16."""
    return _greedy(
        generator, [chat(history, prompt) for history in histories], 16, prompt.decoding.max_tokens
    )


def batched(generator: Any, prompts: Sequence[Prompt], size: int) -> list[str]:
    """Prompts with no history and one token limit, in padded batches."""
    return _greedy(generator, [chat([], prompt) for prompt in prompts], size, prompts[0].decoding.max_tokens)


@torch.inference_mode()
def cached_batches(
    network: Any, tokenizer: Any, history: History, prompts: Sequence[Prompt], size: int
) -> list[str]:
    """transformers with the history cached, and the questions batched by length so that padding is slight."""
    chats = [chat_tokens(tokenizer, history, prompt) for prompt in prompts]
    cut = min(shared_length(chats[0], other) for other in chats)
    history_tokens = torch.tensor([chats[0][:cut]], device=network.device)
    history_cache = network(history_tokens, use_cache=True, logits_to_keep=1).cache
    texts = [""] * len(prompts)
    for limit in {prompt.decoding.max_tokens for prompt in prompts}:
        alike = [place for place, prompt in enumerate(prompts) if prompt.decoding.max_tokens == limit]
        alike.sort(key=lambda place: len(chats[place]))
        for start in range(0, len(alike), size):
            places = alike[start : start + size]
            longest = len(chats[places[-1]])
            padded = [chats[p][:cut] + [-1] * (longest - len(chats[p])) + chats[p][cut:] for p in places]
            tokens = torch.tensor(padded, device=network.device)
            cache = deepcopy(history_cache)
            cache.batch_repeat_interleave(len(places))
            output = network.generate(
                tokens.clamp(min=0),
                attention_mask=(tokens >= 0).long(),
                cache=cache,
                do_sample=False,
                max_new_tokens=limit,
            )
            for place, reply in zip(places, output[:, longest:].tolist(), strict=True):
                texts[place] = tokenizer.decode(reply, skip_special_tokens=True)
    return texts


def served(base_url: str, history: History, prompts: Sequence[Prompt]) -> list[str]:
    """A llama.cpp server with its prompt cache on. Sorted questions share the longest beginnings."""

    def ask(prompt: Prompt) -> str:
        body = {"messages": chat(history, prompt), "temperature": 0, "max_tokens": prompt.decoding.max_tokens}
        request = Request(
            f"{base_url}/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    texts = {prompt: ask(prompt) for prompt in sorted(prompts, key=lambda prompt: prompt.text)}
    return [texts[prompt] for prompt in prompts]
