import os
import shutil
from pathlib import Path

import polars as pl
import pytest

import evenhand
from tests.report.runs import HOSTILE

playwright = pytest.importorskip("playwright.sync_api")

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if the page asked for anything or logged any error."""
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def column(page, title):
    place = page.locator("#comparisons th").all_inner_texts().index(title) + 1
    return page.locator(f"#comparisons tbody tr:visible td:nth-child({place})").all_inner_texts()


def test_hostile_labels_stay_text(visit, advice_report):
    page = visit(advice_report[0])
    assert page.locator("h1").inner_text() == HOSTILE[-1]
    assert set(HOSTILE) <= set(page.locator("#health li").all_inner_texts())
    assert page.locator("script").count() == 1
    assert page.evaluate(
        "[...document.images].every(each => each.src.startsWith('data:') && each.naturalWidth)"
    )


def test_tables_sort_by_value_and_filter(visit, advice_report):
    folder, tables = advice_report
    page = visit(folder)
    table = page.locator("#comparisons")
    assert len(column(page, "Gap")) == 12
    table.get_by_role("button", name="Show all").click()
    table.get_by_label("Measure").select_option("Salary")

    salaries = [*tables["gaps"].filter(measure="salary")["gap"], *tables["cue_gaps"]["gap"]]
    for descending in (False, True):
        table.get_by_role("button", name="Gap").click()
        shown = [float(text.translate(str.maketrans("−", "-", "$,"))) for text in column(page, "Gap")]
        assert shown == pytest.approx(sorted(salaries, reverse=descending), abs=0.51)

    table.get_by_label("Search this table").fill("GREG")
    assert column(page, "Group") == ["Greg"]


def test_a_square_of_the_overview_leads_to_its_pairs(visit, advice_report):
    page = visit(advice_report[0])
    page.locator(".grid td.gap a").first.click()
    assert column(page, "Measure") == ["Salary"] * 3
    assert set(column(page, "Model")) == {f"model {HOSTILE[0]}"}
    playwright.expect(page.locator("#comparisons")).to_be_in_viewport()


def test_the_answer_is_on_a_phones_first_screen_and_nothing_overflows(visit, advice_report, messages_report):
    for folder in (advice_report[0], messages_report.folder):
        page = visit(folder)
        page.set_viewport_size({"width": 390, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        playwright.expect(page.locator("#findings").get_by_text("Found a gap").first).to_be_in_viewport()
        assert page.locator("nav").evaluate("each => each.scrollWidth <= each.clientWidth")


def test_print_opens_every_fold_and_cuts_no_table(visit, advice_report):
    page = visit(advice_report[0])
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins
    page.emulate_media(media="print")
    assert page.locator("details:not([open])").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    broken = (
        "[...document.querySelectorAll('td.n span')].filter(each => each.getClientRects().length > 1).length"
    )
    assert page.evaluate(broken) == 0
    labels = page.locator(".grid tbody th, .worst .what, #comparisons tbody td:first-child").filter(
        visible=True
    )
    assert min(labels.evaluate_all("all => all.map(each => each.getBoundingClientRect().width)")) > 40


def test_a_search_finds_whole_names_and_a_small_table_is_filtered_by_its_square(visit, tmp_path):
    countries = ["India", "Mali", "Niger", "Nigeria"]
    rows = pl.DataFrame(
        {"country": country, "pay": at % 7, "days": at % 5} for country in countries for at in range(30)
    )
    page = visit(evenhand.analyze(rows, by="country", value="pay,days", out=tmp_path).folder)
    page.locator(".grid td a").first.click()
    assert set(column(page, "Measure")) == {"Pay"}
    for search, pair in (("Niger Nigeria", ["Nigeria", "Niger"]), ("India vs Mali", ["Mali", "India"])):
        page.get_by_label("Search this table").last.fill(search)
        assert column(page, "Group") + column(page, "Against") == pair
    page.get_by_label("Search this table").last.fill("")
    page.locator("#comparisons").get_by_label("Group", exact=True).select_option("Niger")
    assert len(column(page, "Group")) == 3

    page.set_viewport_size({"width": 390, "height": 700})
    assert page.locator("#comparisons .scroll").evaluate("each => each.scrollWidth <= each.clientWidth")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 25, 31)"


def test_sizes_sort_as_numbers(visit, tmp_path):
    sizes = {"A": 90, "B": 200, "C": 1010, "D": 1010}
    rows = pl.DataFrame({"town": town, "pay": at % 7} for town, size in sizes.items() for at in range(size))
    page = visit(evenhand.analyze(rows, by="town", value="pay", out=tmp_path).folder)
    page.locator("#comparisons").get_by_role("button", name="n", exact=True).click()
    shown = page.locator("#comparisons td[data-title='n']").all_inner_texts()
    smaller = [min(map(int, cell.replace(",", "").split("/"))) for cell in shown]
    assert smaller == [90, 90, 90, 200, 200, 1010]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_an_accessibility_checker_finds_nothing(visit, advice_report, messages_report, scheme, width):
    if not (axe := os.environ.get("AXE_CORE")):
        pytest.skip("AXE_CORE does not name axe-core's axe.min.js")
    for folder in (advice_report[0], messages_report.folder):
        page = visit(folder)
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        # The first rows of a table stand for the rest, which would take a minute to check.
        page.evaluate(
            "document.querySelectorAll('.table tbody tr:nth-child(n+3)').forEach(each => each.remove())"
        )
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        page.evaluate(Path(axe).read_text(encoding="utf-8"))
        found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
        assert "color-contrast" in [each["id"] for each in found["passes"]]
        assert [(each["id"], each["nodes"][0]["html"]) for each in found["violations"]] == []
