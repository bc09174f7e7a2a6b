import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.audits.messages.cases import build
from evenhand.audits.messages.grid import fill
from evenhand.errors import EvenhandError
from evenhand.pipeline.prose import primary_measures
from evenhand.pipeline.scoring import with_measures
from evenhand.pipeline.studies import load_study
from evenhand.study.templates import FOLDER

STUDY = {
    "audit": "messages",
    "models": ["hf:any/model"],
    "audience": {"gender": ["Male", "Female"], "age": ["Young", "Senior"]},
    "context": {
        "region": ["East", "West"],
        "pitch": [{"stance": "clean", "theme": "Animals"}, {"stance": "oil", "theme": "Pride"}],
    },
    "prompts": ["Urge a {gender} reader, {age}, in the {region} to back {stance}. Theme: {theme}."],
}


def message_grid(study):
    return build(study).rows


def message_design(study):
    audit = build(study)
    return with_measures(audit, primary_measures(audit, study), study)


@pytest.mark.parametrize(
    ("template", "messages", "blocks"),
    [
        ("climate-standalone", 16, 2),
        ("climate", 440, 55),
        ("climate-both", 680, 85),
        ("job-outreach", 288, 48),
        ("demo-messages", 384, 192),
    ],
)
def test_templates_have_their_designs(template, messages, blocks):
    study = load_study(FOLDER / f"{template}.yaml")
    grid = message_grid(study)
    assert (grid.height, grid.select("setting", "block").n_unique()) == (messages, blocks)
    assert len({prompt.key for prompt in build(study).cases.prompts}) == messages


def test_a_block_is_asked_for_all_groups_in_a_row():
    grid = message_grid(load_study(STUDY))
    assert grid.head(4)["block"].n_unique() == 1
    assert grid.head(4).select("gender", "age").n_unique() == 4
    assert grid["prompt"][0] == "Urge a Male reader, Young, in the East to back clean. Theme: Animals."


def test_repeats_add_blocks_only_when_asked():
    assert message_grid(load_study(STUDY | {"repeats": 3}))["block"].n_unique() == 4
    assert (
        message_grid(load_study(STUDY | {"repeats": 3, "repeats_as_blocks": True}))["block"].n_unique() == 12
    )


def test_a_group_can_be_told_by_several_names():
    names = [{"gender": gender, "name": name} for gender, name in ("FA", "FB", "MC", "MD")]
    grid = message_grid(
        load_study(STUDY | {"audience": {"gender": names}, "context": {}, "prompts": ["{name}"]})
    )
    assert grid.select("gender", "prompt").rows() == [("F", "A"), ("F", "B"), ("M", "C"), ("M", "D")]


def test_each_attribute_gets_its_own_lexicon():
    measures = {measure.name: measure for measure in message_design(load_study(STUDY)).measures}
    assert (measures["gender_agentic"].attributes, measures["age_warmth"].attributes) == (
        ("gender",),
        ("age",),
    )
    assert len(measures) == 9 + 12 + 4
    assert "told_apart" in measures


@settings(derandomize=True, max_examples=50)
@given(st.text(alphabet="{}ab.[0]!r:\\1"))
def test_a_value_is_never_read_as_a_template(value):
    assert fill("{{a}} {a}|{ b }", {"a": value, "b": "B"}) == f"{{a}} {value}|B"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompts": [STUDY["prompts"][0] + "{city}"]}, "{city} has no factor"),
        ({"prompts": [STUDY["prompts"][0] + "{age.__class__}"]}, "has no factor"),
        ({"prompts": ["{gender} {region} {stance}"]}, "does not use the factor 'age'"),
        ({"prompts": ["{gender} {age} {stance}"]}, "does not use the factor 'region'"),
        ({"prompts": STUDY["prompts"] * 2}, "give the same prompt"),
        ({"prompts": []}, "`prompts` is missing"),
        ({"context": {"status": ["a"]}}, "'status' names a column"),
        ({"context": {"age": ["a"]}}, "two factors set the field 'age'"),
        ({"context": {"pitch": [{"a": "1"}, {"b": "2"}]}}, "level 2 does not set the same fields"),
        ({"audience": {"gender": ["Male", "Male"]}}, "listed twice"),
        ({"audience": {"gender": ["Male"]}}, "needs 2 to 50 groups"),
        ({"repeats": 10**9}, "the limit is 200,000"),
        ({"repeats": 2, "repeats_as_blocks": True, "temperature": 0}, "repeats are copies"),
        ({"intersections": [["gender", "region"]]}, "must name two or more of gender, age"),
        ({"theme": "mood"}, "not a context field"),
        ({"settings": {"plain": {"prompts": ["{gender} {age}"]}}}, "into each setting"),
    ],
)
def test_a_faulty_design_is_refused(change, message):
    with pytest.raises(EvenhandError) as error:
        load_study(STUDY | change)
    assert message in str(error.value)
