"""The page in a browser. The tests share one browser, and each report is written once."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from mcr.evaluation.report.stage import PageSettings, report
from mcr.records.labels import Category
from mcr.storage.workspace import Workspace
from tests.builders import dataset_of, defect, row
from tests.conftest import launched_chromium
from tests.report.conftest import MARKED_UP_NAME, MARKUP, evaluate_two, one_story
from tests.scoring.judged import judged, task

A4_PRINTABLE_WIDTH = 703  # pixels; Letter is wider
LONG_NAME = "command:a-linter-with-a-long-name --config=some/folder/far/away/settings.toml --strict"


def a_crowd(workspace):
    """Many pull requests, repositories, categories and rounds, and twelve reviewers of which many are level."""
    categories = list(Category)
    rows = [row(pr, defects=[defect(1, "a", taxonomy=categories[pr % len(categories)])]) for pr in range(1, 131)]
    rows += [row(1, number, [defect(1, "a", "Open", taxonomy=categories[1])]) for number in range(2, 15)]
    rows[2:11] = [each.replace(repo=f"an_owner/a_repository_{each.pr_number}") for each in rows[2:11]]
    dataset = dataset_of(workspace, rows)
    for number, name in enumerate([LONG_NAME, *(f"tool-{letter}" for letter in "abcdefghijk")]):
        by_task = {each.task_id: [] for each in rows} | {task(pr): ["a"] for pr in range(2, 22 + number // 3)}
        judged(workspace, dataset, name, by_task)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    pages = {}
    for name, fill in {"two": evaluate_two, "story": one_story, "crowd": a_crowd}.items():
        fill(workspace := Workspace(tmp_path_factory.mktemp(name)))
        pages[name] = report(PageSettings(dir=workspace.root)).report.as_uri()
    return pages


@pytest.fixture(scope="module")
def context(reports):
    with launched_chromium() as browser:
        yield browser.new_context(viewport={"width": 1280, "height": 800})


@pytest.fixture
def visit(context, reports):
    """Opens a report in a new tab. A script error, or a request for anything but the page, fails the test."""
    faults = []

    def open_page(name, view=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(reports[name]) or faults.append(request.url))
        page.goto(reports[name] + view)
        return page

    yield open_page
    for page in context.pages:
        page.close()
    assert not faults


def figure(page, table, reviewer, column):
    region = page.locator(f'.scroll[aria-label="{table}"]')
    place = region.locator("thead th").all_text_contents().index(column) - 1
    return region.locator("tbody tr").filter(has=page.locator("th", has_text=reviewer)).first.locator("td").nth(place)


def view_of(page):
    return f"#{page.url.partition('#')[2]}"


def test_a_figure_leads_to_the_pull_request_by_keyboard(visit):
    page = visit("two")
    expect(page.locator(".opening")).to_contain_text("model is best")
    expect(page.locator("#method")).to_contain_text("saw the diff alone")
    wrong_state = figure(page, "States given by model", "Resolved", "Open").locator("a")
    wrong_state.press("Enter")
    expect(page.get_by_role("status")).to_have_text("1 task")
    page.locator("#explorer tbody a").press("Enter")
    explorer = page.locator("#explorer")
    expect(explorer.locator("h2")).to_be_focused()
    expect(explorer.get_by_text("says Open, is Resolved")).to_be_visible()
    expect(explorer.get_by_text("Both are about leak.")).to_be_visible()
    page.get_by_role("link", name="Round 1", exact=True).press("Enter")
    expect(explorer.locator(".diff .marked")).to_contain_text("items.pop()")
    expect(page.get_by_role("link", name="Round 1", exact=True)).to_be_focused()
    for _ in range(3):
        page.go_back()
    expect(wrong_state).to_be_focused()
    page.get_by_role("group", name="F1 by round").locator("a[href] text").last.click()
    expect(page.get_by_role("combobox", name="Round")).to_have_value("2")


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        (
            "two",
            [
                ("Leaderboard", "command:lint", "Failed", "1 task", None),
                ("Leaderboard", "down", "Unscored", "4 tasks", None),
                ("Recall by severity", "model", "Major (2)", "2 tasks", None),
                ("F1 by language", "model", "py (3)", "3 tasks", None),
                ("Together and alone", "1model", "Found by it alone", "2 tasks", None),
            ],
        ),
        (
            "story",
            [
                ("Noise", "nagging", "Unconfirmed", "2 tasks", 2),
                ("Noise", "nagging", "Duplicates", "1 task", 1),
                ("Round by round", "nagging", "FP", "3 tasks", 3),
                ("Problems raised", "nagging", "Unconfirmed", "1 task", 1),
                ("Leaderboard", "nagging", "Comments / PR", "3 tasks", 5),
                ("Habits across rounds", "nagging", "Stale / PR", "1 task", 2),
                ("Habits across rounds", "early", "Early", "1 task", 1),
                ("Together and alone", "1early", "Defects caught", "1 task", None),
                ("Caught by severity", "early", "Normal (1)", "1 task", None),
                ("Caught by severity", "early", "Major (1)", "1 task", None),
            ],
        ),
    ],
)
def test_a_figure_lists_the_very_tasks_that_it_counts(visit, name, figures):
    page = visit(name)
    for table, reviewer, column, tasks, total in figures:
        link = figure(page, table, reviewer, column).locator("a")
        assert total is None or float(link.text_content()) * (2 if "/ PR" in column else 1) == total
        link.click()
        expect(page.get_by_role("status")).to_have_text(tasks)
        if total:
            expect(page.get_by_text("In all")).to_have_text(re.compile(rf": {total}\.$"))
        page.go_back()


def test_each_problem_is_a_line_under_the_life_of_its_defect(visit):
    page = visit("story", "#pull?pr=acme/shop%231&reviewer=early")
    lines = page.locator(".life tbody tr")
    expect(lines.nth(0).locator(".chip")).to_have_text(["in code", "New", "Resolved"])
    expect(lines.nth(1).locator(".chip")).to_have_text(["raised", "still open", "says fixed", "caught early"])
    page.get_by_role("combobox", name="Reviewer").select_option("nagging")
    expect(lines.nth(1).locator(".step")).to_have_text(["", "raised", "stale"])
    expect(lines.last.locator(".chip")).to_have_text(["raised", "repeat", "unconfirmed"])

    lines.last.get_by_text("repeat").click()
    opened = page.locator(".item:focus")
    expect(opened.locator(".chip").first).to_have_text("unconfirmed")
    expect(opened).to_contain_text("the judge (words) compared it with 1 entry of the answer key")
    expect(opened).to_contain_text("Nearest defect: DEFECT-1. leak (2 lines away; shared words: handle)")


def test_resolved_leads_to_the_hunk_that_fixed_it_and_the_tab_stays(visit):
    page = visit("story", "#pull?pr=acme/shop%231&reviewer=nagging")
    page.locator(".life").get_by_text("Resolved").click()
    expect(page.locator(".item:focus .diff")).to_be_in_viewport()
    for diff in (page.locator(".item:focus .diff"), page.get_by_role("region", name="Diff")):
        expect(diff.locator(".fix")).to_contain_text(["fixes DEFECT-1", "-file = open", "+file = stack.enter"])
        expect(diff.locator(".fix")).to_have_count(3)
    page.get_by_role("link", name="Round 2", exact=True).click()
    expect(page.get_by_role("button", pressed=True)).to_have_text("This round's change")

    page.locator("summary", has_text="early").click()
    expect(page.get_by_role("combobox", name="Reviewer")).to_have_value("early")
    page.locator("summary", has_text="nagging").click()
    expect(page.locator("details[open] summary")).to_contain_text("nagging")
    sent = visit("story", view_of(page))
    expect(sent.locator("details[open] summary")).to_contain_text("nagging")
    expect(sent.locator("nav.tabs [aria-current]")).to_have_text("Round 2")
    expect(sent.get_by_role("button", pressed=True)).to_have_text("This round's change")


def test_going_back_to_a_long_list_or_sending_its_address_gives_the_same_place(visit):
    page = visit("crowd", "#tasks?reviewer=tool-c")
    links = page.locator("#explorer tbody a")
    expect(links).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(links).to_have_count(143)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()
    links.nth(125).scroll_into_view_if_needed()
    top = links.nth(125).bounding_box()["y"]
    links.nth(125).click()
    expect(page.locator("#pick-reviewer")).to_have_value("tool-c")
    expect(page.locator(".life")).to_be_visible()
    page.go_back()
    expect(links.nth(125)).to_be_focused()
    assert links.nth(125).bounding_box()["y"] == top
    sent = visit("crowd", view_of(page))
    expect(sent.locator("#explorer tbody a").nth(125)).to_be_in_viewport()
    expect(sent.locator("select[name=reviewer]")).to_have_value("tool-c")


def test_each_reviewer_in_a_chart_can_be_named_and_pointed_at(visit):
    page = visit("crowd")
    chart = page.get_by_role("group", name="Precision against recall")
    chart.scroll_into_view_if_needed()
    names = chart.locator(".series text").evaluate_all(
        """texts => texts.map(text => {
            const box = text.getBoundingClientRect();
            const under = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return {...box.toJSON(), name: text.textContent, hover: under.closest("a").firstChild.textContent};
        })"""
    )
    assert {f"tool-{letter}" for letter in "abcdefghijk"} < {each["name"] for each in names}
    assert all(each["hover"].startswith(each["name"][:15]) for each in names)
    for a, b in combinations(names, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["y"] - b["y"]) >= a["height"] - 1
    assert chart.locator(".axis.left").bounding_box()["width"] > 1000


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", A4_PRINTABLE_WIDTH)])
def test_every_column_fits_the_window_and_the_paper(visit, media, width):
    views = {"": "#overview", "#tasks": "form", "#pull?pr=acme/shop%231": ".life"}
    for name in ("two", "crowd"):
        page = visit(name)
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        for view, drawn in views.items():
            page.evaluate("view => { location.hash = view }", view)
            page.wait_for_selector(drawn, state="attached")
            too_wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.ariaLabel)"
            assert page.locator("html, .scroll").evaluate_all(too_wide) == []


def test_markup_stays_text(visit):
    page = visit("two")
    injected = page.locator("img, i:not(.gauge i), b:text-is('bold')")
    expect(page.locator("#leaderboard tbody").first).to_contain_text(MARKED_UP_NAME)
    expect(page.locator("svg").first).to_contain_text(MARKED_UP_NAME)
    expect(page.locator("#method")).to_contain_text(MARKUP)
    page.get_by_role("link", name="Pull requests").click()
    page.get_by_label("Search").fill("onerror")
    expect(page.locator("#explorer tbody tr")).to_contain_text([MARKUP])
    expect(injected).to_have_count(0)
    page.locator("#explorer tbody a").click()
    for part in ("h2", ".diff", "details[open]", "details.card >> nth=0", "details.card >> nth=1"):
        expect(page.locator(f"#explorer {part}")).to_contain_text(MARKUP)
    expect(injected).to_have_count(0)
    assert page.title() != "broken"
