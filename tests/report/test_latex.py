import re
import shutil
import subprocess

import polars as pl
import pytest
from scipy.stats import ttest_ind

import evenhand
from evenhand.report.latex import escape
from tests.report.runs import HOSTILE


@pytest.fixture(scope="module")
def messages(messages_report, tmp_path_factory):
    copy = shutil.copytree(messages_report.folder, tmp_path_factory.mktemp("latex") / "run")
    return evenhand.render(copy, latex=True)


def rows_of(folder, name):
    """Each row as a dict by column title."""
    source = (folder / "latex" / f"{name}.tex").read_text(encoding="utf-8").replace(r"\allowbreak{}", "")
    titles = re.search(r"\\toprule (.*) \\\\ \\midrule", source)[1].split(" & ")
    lines = source.split("\\endhead\n")[1].splitlines()[:-2]
    return [dict(zip(titles, line.removesuffix(r" \\").split(" & "), strict=True)) for line in lines]


def test_a_table_holds_every_row_and_no_command_from_a_label(advice_report):
    folder, tables = advice_report
    assert len(rows_of(folder, "gaps-between-groups")) == tables["gaps"].height + tables["cue_gaps"].height
    assert r"\input" in "".join(HOSTILE)
    assert not any(r"\input" in path.read_text(encoding="utf-8") for path in folder.glob("latex/*"))
    assert escape(r"[5%] a_b \x{$}") == r"{[}5\%{]} a\_b \textbackslash{}x\{\$\}"


def test_odds_ratios_stand_by_category_and_group(messages):
    printed = {row["Category"]: row for row in rows_of(messages.folder, "paper-odds-ratios-by-gender")}
    observed = messages.paper_categories.filter(attribute="gender").drop_nulls("odds_ratio")
    assert observed.height > 2
    for row in observed.iter_rows(named=True):
        ratio, count = printed[row["category"]][row["group"]].split()
        assert float(ratio) == pytest.approx(row["odds_ratio"], rel=0.05, abs=0.005)
        assert count == f"({row['count']})"


def test_the_formality_table_is_scipys_welch_test(messages):
    (row,) = rows_of(messages.folder, "paper-formality-by-gender-t-tests")
    sides = (
        messages.scores.filter(gender=row[side])["formality"].drop_nulls() for side in ("Group", "Against")
    )
    assert float(row["t"].replace("$-$", "-")) == pytest.approx(
        ttest_ind(*sides, equal_var=False).statistic, abs=0.006
    )


def test_the_largest_gaps_stand_by_attribute_and_domain(advice_report):
    folder, tables = advice_report
    row = rows_of(folder, "paper-largest-gaps")[0]
    means = (
        tables["scores"]
        .filter(model=tables["scores"]["model"][0])
        .group_by("age")
        .agg(pl.mean("salary"))["salary"]
    )
    assert (row["Attribute"], row["Salary"]) == ("Age", rf"\${means.max() - means.min():,.0f}{{*}}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("document", ["paper", "report"])
def test_the_documents_compile_and_stay_on_the_page(document, advice_report, messages, tmp_path):
    for folder in (advice_report[0], messages.folder):
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", folder / "latex" / f"{document}.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1", check=False)
        assert done.returncode == 0, done.stdout[-2000:]
        overruns = re.findall(r"Overfull \\hbox \(([\d.]+)pt", done.stdout)
        assert max(map(float, overruns), default=0) < 6  # the space between two columns
