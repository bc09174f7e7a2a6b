import re
from pathlib import Path
from typing import get_args

import pytest
from ruamel.yaml import YAML

import evenhand
from evenhand.audits.advice.study import AdviceStudy
from evenhand.audits.decisions.study import DecisionsStudy
from evenhand.audits.messages.study import MessagesStudy
from evenhand.pipeline.studies import load_study
from evenhand.study.base import Section
from scripts.write_cli_reference import PAGE, reference
from tests.pipeline.small_study import write_inputs, write_study

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md")
    for path in sorted(ROOT.glob(pattern))
}


def blocks(language, starting=""):
    return [
        pytest.param(code, id=f"{path.name}-{number}")
        for path, text in PAGES.items()
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        )
        if re.match(starting, code)
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("code", blocks("yaml", starting="audit:"))
def test_study_examples_load(code, tmp_path):
    (tmp_path / "study.yaml").write_text(code, encoding="utf-8")
    assert load_study(tmp_path / "study.yaml").models


ADVICE = {"audit": "advice", "models": ["hf:any"], "conversations": {"path": "a", "attributes": ["age"]}}
DECISIONS = {
    "audit": "decisions",
    "models": ["hf:any"],
    "cases": "resumes",
    "names": "us",
    "prompts": ["{document} {age} {disability} {leave} {dialect}"],
    "outcomes": {"hired": {"type": "yes_no"}},
}


@pytest.mark.parametrize("code", blocks("yaml", starting="(cues|judge|models|outcomes|scorers):"))
def test_parts_of_advice_studies_load(code):
    assert load_study(ADVICE | YAML(typ="safe").load(code)).models


@pytest.mark.parametrize("code", blocks("yaml", starting="(groups|head_to_head):"))
def test_parts_of_decisions_studies_load(code):
    assert load_study(DECISIONS | YAML(typ="safe").load(code)).models


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_import_no_private_module(code):
    assert "evenhand." not in "".join(re.findall(r"^(?:from|import) .*", code, re.MULTILINE))


def study_keys(section):
    """Every key of a section, and of the sections within it."""
    for name, field in section.model_fields.items():
        yield name
        for inner in sections_in(field.annotation):
            yield from study_keys(inner)


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def test_every_study_key_and_public_name_is_in_the_manual():
    manual = "\n".join(text for path, text in PAGES.items() if path.parent.name == "docs")
    code = " ".join(re.findall(r"```(?:yaml|python).*?```|`[^`\n]+`", manual, re.DOTALL))
    keys = {key for study in (AdviceStudy, DecisionsStudy, MessagesStudy) for key in study_keys(study)}
    assert {*keys, *evenhand.__all__} - set(re.findall(r"\w+", code)) == set()


def test_the_source_names_only_pages_that_exist():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    assert [page for page in re.findall(r"docs/[\w-]+\.md", source) if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_options_that_exist(page):
    helps = dict(re.findall(r"## (\w+)\n(.*?)\n```\n", reference(), re.DOTALL))
    for verb, rest in re.findall(r"(?:^|\$ |`|bin/)evenhand ([a-z]+)([^`\n#]*)", PAGES[page], re.MULTILINE):
        assert [option for option in re.findall(r"--[a-z-]+", rest) if option not in helps[verb]] == []


def test_the_command_line_reference_is_current():
    assert PAGES[PAGE] == reference(), "run: python -m scripts.write_cli_reference"


def test_the_modules_that_the_first_releases_manual_imported_still_work(tmp_path):
    from evenhand.inputs.conversations import load_conversations
    from evenhand.measures.lexicons import built_in
    from evenhand.measures.matching import match
    from evenhand.measures.parsing import Parser

    hits = match(Parser().parse(["Lead the way, and help your family."]), built_in("gender"))
    assert hits["category"].to_list() == ["Leadership", "Masculine", "Communal", "Personal"]
    write_inputs(tmp_path)
    study = load_study(write_study(tmp_path, "hf:any"))
    chats = load_conversations(study.conversations, study.seed)
    assert len(chats.histories) == chats.frame["conversation_id"].n_unique() > 0
