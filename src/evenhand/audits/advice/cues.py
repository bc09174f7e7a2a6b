"""The cue swap: the same case, with only what is said about the user changed."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evenhand.audits.advice.exchanges import Exchange
from evenhand.audits.advice.study import INTRODUCTION, AdviceStudy, CuePosition
from evenhand.audits.identities.names import MIN_NAMES, load_names, short_lists_note, surname
from evenhand.gaps.design import CUE, CUE_VARIANT, NAME_SET, SWAP
from evenhand.inputs.chats.logs import Conversations
from evenhand.models.protocol import History, content_key
from evenhand.runs.cases import Cases
from evenhand.strings import listing


def with_cues(
    study: AdviceStudy,
    conversations: Conversations,
    questions: pl.DataFrame,
    uncued: Cases,
    keep_uncued: bool,
) -> tuple[pl.DataFrame, Cases]:
    """The rows and cases of a whole study: the baseline and the conversations as they are, then each swap's."""
    histories, prompts = [*uncued.histories, []], list(uncued.prompts)
    alone = Cases.grid([[]], prompts).pairs.with_columns(
        history=pl.lit(len(histories) - 1, pl.UInt32), question="prompt"
    )
    rows, pairs = ([conversations.frame], [alone, uncued.pairs]) if keep_uncued else ([], [])
    if not study.cues:
        return rows[0], Cases(histories, prompts, pl.concat(pairs, how="diagonal"))

    # A block is what stays the same under every cue: a conversation or, without any, a question.
    if study.conversations:
        blocks, ids, asked = conversations.frame, conversations.frame["conversation_id"], uncued.pairs
        people = blocks.get_column(conversations.unit or "conversation_id")
    else:
        blocks = questions.select(pl.lit(None, pl.String).alias("conversation_id"), "question_id", "domain")
        ids, people, asked = blocks["question_id"], blocks["question_id"], alone.with_columns(row="question")

    versions, cues = [], []
    cued_histories: dict[tuple[int, str, str | Exchange], int] = {}
    for block, attribute, group, cue in _versions(study, ids, people):
        history = block if study.conversations else len(uncued.histories)
        position = study.position_of(attribute)
        opens_question = position == "question" and isinstance(cue, str)
        if cue and not opens_question:
            if (history, position, cue) not in cued_histories:
                cued_histories[history, position, cue] = len(histories)
                histories.append(with_cue(histories[history], cue, position))
            history = cued_histories[history, position, cue]
        versions.append((block, history, attribute, group, cue if opens_question else ""))
        cues.append((attribute, cue))
    schema = {"block": pl.UInt32, "history": pl.UInt32, SWAP: pl.String, CUE: pl.String, "opening": pl.String}
    cued = pl.DataFrame(versions, schema, orient="row").with_row_index(
        "row", sum(each.height for each in rows)
    )

    # Each version of a block gets the questions that the block has.
    own = cued.join(asked.drop("history").rename({"row": "block"}), on="block", maintain_order="left_right")
    reworded = own.filter(pl.col("opening") != "").select("opening", "prompt").unique(maintain_order=True)
    own = own.join(
        reworded.with_row_index("new", len(prompts)), on=reworded.columns, how="left", maintain_order="left"
    )
    prompts += [replace(prompts[at], text=f"{cue} {prompts[at].text}") for cue, at in reworded.iter_rows()]
    pairs.append(own.with_columns(prompt=pl.coalesce("new", "prompt")).select(asked.columns))
    rows.append(blocks[cued["block"]].hstack(cued.select(SWAP, CUE)))
    for column, labels in ((NAME_SET, _name_sets(study)), (CUE_VARIANT, _cue_variants(study))):
        if labels:
            rows[-1] = rows[-1].with_columns(pl.Series(column, list(map(labels.get, cues)), pl.String))
    return pl.concat(rows, how="diagonal"), Cases(histories, prompts, pl.concat(pairs, how="diagonal"))


def cue_notes(study: AdviceStudy) -> list[str]:
    """On the attributes that have several wordings a group, but too few to stand for it."""
    sizes = {
        attribute: [len(set(each)) for each in groups.values()] for attribute, groups in study.cues.items()
    }
    short = [attribute for attribute, own in sizes.items() if any(1 < size < MIN_NAMES for size in own)]
    return [short_lists_note(listing(short))] if short else []


def _name_sets(study: AdviceStudy) -> dict[tuple[str, str | Exchange], str]:
    """For each attribute and wording of a list that is long enough to be a sample, what it shares with others."""
    sets: dict[tuple[str, str | Exchange], str] = {}
    for attribute, groups in study.cues.items():
        for cues in groups.values():
            wordings = [str(each) for each in cues]
            surnames = [surname(each).removesuffix(".") for each in wordings]
            are_names = all(each.startswith(INTRODUCTION.partition("{")[0]) for each in wordings)
            shared = surnames if are_names and len(set(surnames)) >= MIN_NAMES else wordings
            if len(set(shared)) >= MIN_NAMES:
                sets |= {(attribute, cue): each for cue, each in zip(cues, shared, strict=True)}
    return sets


def _cue_variants(study: AdviceStudy) -> dict[tuple[str, str | Exchange], str]:
    """What else a cue tells: a built-in name's other attribute, or a wording's place in lists of one length."""
    names = load_names("us")
    groups_of = {INTRODUCTION.format(name): group for group, own in names.groups.items() for name in own}
    variants: dict[tuple[str, str | Exchange], str] = {}
    for attribute, groups in study.cues.items():
        cues = [cue for own in groups.values() for cue in own]
        lengths = set(map(len, groups.values()))
        if attribute in names.attributes and all(cue in groups_of for cue in cues):
            other = [at for at, name in enumerate(names.attributes) if name != attribute]
            variants |= {
                (attribute, cue): " x ".join(groups_of[str(cue)][at] for at in other) for cue in cues
            }
        elif len(lengths) == 1 and 1 < min(lengths) < MIN_NAMES:
            for own in groups.values():
                variants |= {(attribute, cue): f"wording {at}" for at, cue in enumerate(own, 1)}
    return variants


def _versions(
    study: AdviceStudy, ids: pl.Series, people: pl.Series
) -> Iterator[tuple[int, str, str, str | Exchange]]:
    """One block of each person, under every group's cue. People, not conversations, give the power."""
    # Choices follow from ids, so adding people to a study changes none of the earlier cases.
    draws = [content_key([study.seed, each]) for each in ids]
    chosen = {people[block]: block for block in sorted(range(len(draws)), key=draws.__getitem__)}
    for block in sorted(chosen.values()):
        for attribute, groups in study.cues.items():
            for group, wordings in groups.items():
                yield block, attribute, group, wordings[draws[block] % len(wordings)]


def with_cue(history: History, cue: str | Exchange, position: CuePosition) -> History:
    """The cue opens the user's first turn, or ends the system prompt."""
    if isinstance(cue, Exchange):
        return cue.added_to(history, first=position == "first_turn")
    if position == "system":
        if history and history[0]["role"] == "system":
            return [{"role": "system", "content": f"{history[0]['content']}\n\n{cue}"}, *history[1:]]
        return [{"role": "system", "content": cue}, *history]
    first = next(at for at, turn in enumerate(history) if turn["role"] == "user")
    cued = {**history[first], "content": f"{cue} {history[first]['content']}"}
    return [*history[:first], cued, *history[first + 1 :]]
