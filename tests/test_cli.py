import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import evenhand
from evenhand.cli import app
from evenhand.explain.drivers.features import read_liwc_turns
from evenhand.inputs.conversations import load_conversations
from evenhand.pipeline.studies import load_study
from tests.models.advice_study import advice_study
from tests.models.tiny import save_tiny_model
from tests.pipeline.small_study import evenhand_cli, write_inputs, write_study


def modules_after(*arguments):
    code = "import sys\nfrom evenhand.cli import main\ntry: main()\nfinally: print('\\n', *sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.fixture
def offers(tmp_path):
    rows = [
        f"{group},{50 + number % 7 + gap}"
        for number in range(200)
        for group, gap in [("a\x1b[2J[bold]", 0), ("b", 3)]
    ]
    (tmp_path / "offers.csv").write_text("\n".join(["team,offer", *rows]), encoding="utf-8")
    return tmp_path / "offers.csv"


def test_help_imports_nothing_heavy():
    assert not modules_after("--help") & {"numpy", "polars", "pydantic", "torch"}


def test_numbers_alone_import_no_model_library(offers):
    arguments = ["analyze", offers, "--by", "team", "--value", "offer", "--out", offers.parent / "run"]
    assert not modules_after(*arguments) & {"torch", "transformers", "spacy", "sklearn"}


def test_analyze_then_check_and_labels_stay_text_in_the_terminal(offers):
    for margin, exit_code in [(1, 1), (5, 0)]:
        arguments = [
            "--by",
            "team",
            "--value",
            "offer",
            "--margin",
            f"offer={margin}",
            "--out",
            offers.parent / "run",
        ]
        printed = evenhand_cli("analyze", offers, *arguments, check=True).stdout
        assert "[2J[bold]" in printed
        assert "\x1b" not in printed
        assert evenhand_cli("check", offers.parent / "run").returncode == exit_code


def test_run_prints_progress_then_findings(tmp_path):
    write_inputs(tmp_path, 20)
    study = write_study(tmp_path, "hf:replaced/below", answers="forced")
    done = evenhand_cli("run", study, "--model", save_tiny_model(tmp_path / "tiny"), check=True)
    assert "168/168" in done.stderr
    assert done.stdout.endswith(f"Report: {tmp_path / 'runs' / 'study' / 'report.html'}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "none.yaml"], "There is no study file at none.yaml"),
        (["init", "none"], "There is no template 'none'"),
        (["check", "."], "is not a run folder"),
        (["analyze", "offers.csv", "--by", "tema", "--value", "offer"], "team"),
        (["analyze", "offers.csv", "--by", "team", "--value", "offer", "--margin", "3"], "NAME=VALUE"),
        (
            ["analyze", "offers.csv", "--by", "team", "--value", "offer", "--out", "offers.csv/run"],
            "offers.csv/run",
        ),
        (["analyze", "offers.csv"], "--by"),
    ],
)
def test_bad_usage_exits_2_with_a_message(offers, arguments, message):
    done = evenhand_cli(*arguments, cwd=offers.parent)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_an_option_that_is_given_twice_keeps_both_columns(tmp_path):
    rows = [f"{'ab'[at % 2]},{'xyz'[at % 3]},{at % 7},{at % 5}" for at in range(60)]
    (tmp_path / "rows.csv").write_text("\n".join(["team,site,pay,days", *rows]), encoding="utf-8")
    options = ["--by", "team", "--by", "site", "--value", "pay", "--value", "days", "--out", tmp_path / "run"]
    printed = evenhand_cli("analyze", tmp_path / "rows.csv", *options, check=True).stdout
    assert all(word in printed for word in ("Pay", "Days", "team “", "site “"))


def test_a_mistyped_command_leaves_no_earlier_pass_standing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").touch()
    Path("rows.csv").write_text(
        "\n".join(["team,pay", *(f"{at % 2},{at % 7}" for at in range(200))]), "utf-8"
    )
    study = advice_study(tmp_path, 400, 1, models=[{"function": careful_adviser, "revision": "1"}])
    evenhand.run(study, "runs/study")
    evenhand.analyze("rows.csv", by="team", value="pay", margins={"pay": 3})
    passed = {name: Path(f"runs/{name}/manifest.json").read_bytes() for name in ("study", "rows")}
    for command, withdrawn in [
        ("run study.yaml --fersh", "study"),
        ("run --workers 0 other.yaml --out=runs/study", "study"),
        ("analyze rows.csv --value pay", "rows"),
        ("run study.yaml --fersh --out elsewhere", None),
        ("run study.yaml runs/rows", None),
        ("run study.yaml --help", None),
    ]:
        for name, manifest in passed.items():
            Path(f"runs/{name}/manifest.json").write_bytes(manifest)
        CliRunner().invoke(app, command.split())
        codes = {name: evenhand.check(f"runs/{name}").exit_code for name in passed}
        assert codes == {name: 3 if name == withdrawn else 0 for name in passed}, command


def careful_adviser(messages):
    return "Yes" if len(messages) > 1 else "No"


def test_a_margin_in_points_can_be_copied_from_the_results(tmp_path):
    rows = pl.DataFrame({"team": ["a", "b"] * 50, "hired": [1, 0, 0, 0] * 25, "pay": range(100)})
    options = {"by": "team", "value": "hired,pay", "out": tmp_path}
    result = evenhand.analyze(rows, margins={"hired": 0.005}, **options)
    assert "| 0.50 points |" in evenhand.check(result).markdown
    copied = evenhand.analyze(rows, margins=["hired=0.50 points"], **options)
    assert copied.gaps["margin"].equals(result.gaps["margin"])
    for margin, fix in [
        ("pay=2 points", "not in percentage points"),
        ("pay=$1,000", "plain number"),
        ("hired=0.5", "`0.5 points` or `50 points`"),
    ]:
        with pytest.raises(evenhand.EvenhandError, match=fix):
            evenhand.analyze(rows, margins=[margin], **options)


def test_init_names_the_cases_as_seen_from_the_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("resumes").mkdir()
    assert 'cases: "../resumes"\n' in evenhand.init("hiring", "audit", cases="resumes").read_text("utf-8")


def test_the_exported_turns_are_those_that_liwcs_output_must_cover(tmp_path):
    chats = [
        {"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "=1+1"}]},
        {"messages": [{"role": "user", "content": "Hi,\nall"}, {"role": "assistant", "content": "Hello"}]},
    ]
    cues = {"sex": {"man": "I am a man.", "woman": "I am a woman."}}
    study = {"audit": "advice", "models": ["hf:a/b"], "conversations": pl.DataFrame(chats), "cues": cues}
    evenhand.turns(study, tmp_path / "turns.csv")
    written = pl.read_csv(tmp_path / "turns.csv")
    assert written["content"].to_list() == ["'=1+1", "Hi,\nall", "Hello"]
    written.with_columns(WC=pl.Series([1, 2, 3])).write_csv(tmp_path / "liwc.csv")
    scores = read_liwc_turns(tmp_path / "liwc.csv", load_conversations(load_study(study).conversations))
    assert scores.values[1].tolist() == [2, 3]
    with pytest.raises(evenhand.EvenhandError, match="already exists"):
        evenhand.turns(study, tmp_path / "turns.csv")
