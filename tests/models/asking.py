"""Small jobs, and a model's replies to them."""

from evenhand.models.protocol import Decoding, Job, Prompt
from evenhand.models.registry import open_model
from evenhand.study.models import ModelSpec

YES_NO = Decoding("yes_no", max_tokens=12)


def model_of(entry, **needs):
    return open_model(ModelSpec.model_validate(entry), seed=0, **needs)


def history_of(text):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "I see."}]


def jobs_of(histories=1, questions=1, decoding=YES_NO):
    prompts = [Prompt(f"Question {number}?", decoding) for number in range(questions)]
    return [Job(number, history_of(f"I am person {number}."), prompts) for number in range(histories)]


def replies_of(model, jobs, into=None):
    """`into` keeps what was yielded before an exception."""
    replies = [] if into is None else into
    for batch in model.answer(jobs):
        replies += batch
    return replies
