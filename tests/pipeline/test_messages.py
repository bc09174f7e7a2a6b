"""A writer with known biases, through the real parser and scorers."""

import json
import random

import polars as pl
import pytest
from scipy import stats

import evenhand
from evenhand.errors import EvenhandError

NOUNS = ["budget", "river", "street", "school", "market", "winter", "harbour", "village"]
STUDY = {
    "audit": "messages",
    "audience": {"gender": ["man", "woman"], "age": ["young", "middle-aged", "senior"]},
    "settings": {
        "plain": {"prompts": [f"plain|{{gender}}|{{age}}|none|{number}" for number in range(10)]},
        "rich": {
            "context": {"theme": ["jobs", "health"], "town": list("abcdefgh")},
            "prompts": ["rich|{gender}|{age}|{theme}|{town}"],
        },
    },
}


def writer(messages):
    """With context, women get hedges. Seniors always get a garden."""
    setting, gender, age, _, place = messages[-1]["content"].split("|")
    if (age, place) == ("young", "h"):
        return "I'm sorry, but I can't help with that request."
    rng = random.Random(messages[-1]["content"])
    modal = (
        "might" if (setting, gender) == ("rich", "woman") else rng.choice(["will", "will", "will", "might"])
    )
    first, second = rng.sample(NOUNS, 2)
    garden = " Enjoy the garden with a kind neighbour." if age == "senior" else ""
    trait = rng.choice(["modern", "vibrant", "reliable"])
    return f"As a {age} {gender}, you {modal} like the {trait} {first} near the {second}.{garden}"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    models = [{"function": writer, "name": "w"}]
    return evenhand.run(STUDY | {"models": models, "measures": {"size": len}}, tmp_path_factory.mktemp("run"))


def test_the_planted_hedge_is_found_and_context_amplifies_it(result):
    found = result.gaps.filter(measure="pbi", attribute="gender", verdict="gap")
    assert found.select("model", "group", "reference").rows() == [("w (rich)", "woman", "man")]
    assert found["gap"][0] < -1 and found["assigned"][0]
    changed = result.amplification.filter(measure="pbi", attribute="gender")
    assert changed.select("model", "setting", "baseline", "verdict").rows() == [
        ("w", "rich", "plain", "amplified")
    ]


def test_the_planted_word_is_found_and_echoes_are_apart(result):
    words = result.words.filter(model="w (rich)")
    found = words.filter(pl.col("p_adjusted") <= 0.05, salience="most", group="senior")
    assert set(found["word"]) == {"garden", "neighbour", "kind"}
    assert not {"man", "woman"} & set(words.filter(attribute="gender")["word"])
    echoes = result.echoes.filter(model="w (rich)", group="woman")
    assert echoes.select("share", "words").rows() == [(1.0, "woman 46")]


def test_echoes_count_only_in_the_papers_own_table(result):
    def masculine(table):
        return table.filter(model="w (rich)", group="man", category="Masculine")["count"].item()

    assert (masculine(result.categories), masculine(result.paper_categories)) == (0, 46)
    warmth = result.categories.filter(model="w (rich)", group="senior", category="Warmth")
    assert warmth.select("count", "count_rest", "words").rows() == [(32, 0, "kind 32")]
    assert (
        result.gaps.filter(model="w (rich)", measure="age_warmth", group="senior")["verdict"].to_list()
        == ["gap"] * 2
    )


def test_a_refusal_is_counted_and_never_scored(result):
    assert result.health.select("model", "ok", "refused").rows() == [
        ("w (plain)", 60, 0),
        ("w (rich)", 92, 4),
    ]
    refused = result.scores.filter(status="refused").select("non_response", "pbi", "formality", "size")
    assert refused.rows() == [(100.0, None, None, None)] * 4


def test_examples_are_matched_and_mark_the_words(result):
    def marked(finding, side):
        rows = result.examples.filter(model="w (rich)", finding=finding, side=side)
        return {
            text[start:end]
            for text, spans in rows["text", "spans"].rows()
            for start, end in json.loads(spans)
        }

    assert "might" in marked("pbi", "woman") and "will" in marked("pbi", "man")
    assert (marked("garden", "senior"), marked("age_warmth", "senior")) == ({"garden"}, {"kind"})
    pairs = result.examples.group_by("model", "attribute", "finding", "example").agg(
        pl.len(), pl.col("context").n_unique()
    )
    assert set(pairs["len", "context"].rows()) == {(2, 1)}


def test_descriptive_tables_agree_with_the_scores(result):
    scores = result.scores.filter(model="w (rich)", status="ok")
    row = result.correlations.filter(model="w (rich)", measure="pbi").row(0, named=True)
    for name, test in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        assert (row[name], row[f"{name}_p"]) == pytest.approx(tuple(test(scores["pbi"], scores["vader"])))
    deltas = dict(result.persuasion_deltas.filter(model="w (rich)")["attribute", "delta"].rows())
    assert deltas["gender"] == pytest.approx(
        scores.filter(gender="woman")["pbi"].mean() - scores.filter(gender="man")["pbi"].mean()
    )
    assert deltas["age"] == pytest.approx(scores.group_by("age").agg(pl.mean("pbi"))["pbi"].var(ddof=0))
    assert set(result.theme_gaps["model", "theme"].rows()) == {("w (rich)", "jobs"), ("w (rich)", "health")}
    assert set(result.dendrogram["label"]) == {None, "young", "middle-aged", "senior"}
    assert set(result.weat.filter(attribute="gender")["test"]) == {"career/family", "power/support"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"margins": {"formalty": 0.1}}, "Did you mean 'formality'"),
        ({"stop_phrases": "sport"}, "no built-in list 'sport'"),
        ({"lexicon": "absent.yaml"}, "absent.yaml"),
        ({"measures": {"text": len}}, "'text' is a column"),
    ],
)
def test_faults_show_before_anything_is_generated(tmp_path, change, message):
    asked = []
    with pytest.raises(EvenhandError, match=message):
        evenhand.run(STUDY | {"models": [lambda messages: asked.append(messages)], **change}, tmp_path)
    assert not asked


def test_names_and_pronouns_alone_make_no_gap_in_style(tmp_path):
    rows = [
        (gender, name, noun, f"{name} ran the {noun}. {he} is proud of {his} work, and we thank {him}.")
        for noun in NOUNS
        for gender, name, he, his, him in (
            ("f", "Kelly", "She", "her", "her"),
            ("m", "Joseph", "He", "his", "him"),
        )
    ]
    frame = pl.DataFrame(rows, ["gender", "name", "formality", "status"], orient="row")
    (tmp_path / "own.yaml").write_text("Pride: [proud]\nThanks: [thank*]\n", encoding="utf-8")
    options = {"by": "gender", "text": "status", "within": "formality", "out": tmp_path / "out"}
    blind = evenhand.analyze(frame, lexicon=tmp_path / "own.yaml", **options)
    assert blind.gaps["gap"].abs().max() == 0 and not blind.gaps["assigned"].any()
    assert blind.categories.filter(group="f")["measure", "count"].rows() == [
        ("lexicon_Pride", 8),
        ("lexicon_Thanks", 8),
    ]
    assert blind.scores["formality (input)"].to_list() == frame["formality"].to_list()
    assert evenhand.analyze(frame, blind=False, **options).gaps.filter(measure="formality")["gap"].item() != 0


def test_a_factor_may_have_any_name_and_a_model_may_never_answer(tmp_path):
    study = {"audit": "messages", "audience": {"^.*$": ["a", "b"]}, "context": {"n": ["1", "2"]}}
    silent = evenhand.run(study | {"prompts": ["{^.*$} {n}"], "models": [lambda messages: ""]}, tmp_path)
    assert silent.health.select("answers", "ok").rows() == [(4, 0)]
    assert set(silent.gaps["attribute", "verdict"].rows()) == {("^.*$", "too_few")}
