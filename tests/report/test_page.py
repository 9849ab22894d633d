from playwright.sync_api import expect

from tests.builders import dataset_of, defect, row
from tests.report.conftest import MARKED_UP_NAME, MARKUP
from tests.scoring.judged import judged, task


def open_report(page, mcr, workspace, *flags):
    """Gives the list that script errors and requests for anything but the page go into."""
    mcr("report", *flags)
    address, faults = (workspace.root / "report.html").as_uri(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    page.goto(address)
    return faults


def figure(page, table, row_name, column):
    return page.get_by_role("region", name=table).last.locator("tbody tr", has_text=row_name).locator("td").nth(column)


def test_a_figure_leads_to_the_pull_request_by_keyboard(evaluated, page, mcr, workspace):
    faults = open_report(page, mcr, workspace)
    expect(page.locator("svg")).to_have_count(3)
    expect(page.locator("#method")).to_contain_text("saw the diff alone")
    wrong_state = figure(page, "States given by model", "Resolved", 1).locator("a")
    wrong_state.press("Enter")
    expect(page.get_by_role("status")).to_have_text("1 task")
    page.locator("#explorer tbody a").press("Enter")
    explorer = page.locator("#explorer")
    expect(explorer.locator("h2")).to_be_focused()
    expect(explorer.locator(".life tbody tr").first.locator(".chip")).to_have_text(["New", "Resolved"])
    expect(explorer.get_by_text("says Open, is Resolved")).to_be_visible()
    expect(explorer.get_by_text("Both are about leak.")).to_be_visible()
    page.get_by_role("link", name="Round 1").press("Enter")
    expect(explorer.locator(".diff .marked")).to_contain_text("items.pop()")
    expect(page.get_by_role("link", name="Round 1")).to_be_focused()
    for _ in range(3):
        page.go_back()
    expect(wrong_state).to_be_focused()

    for table, name, column, tasks in [
        ("Leaderboard", "command:lint", 9, "1 task"),
        ("Leaderboard", "down", 8, "4 tasks"),
        ("Recall by severity", "model", 1, "2 tasks"),
        ("F1 by language", "model", 0, "3 tasks"),
        ("Together and alone", "1model", 1, "2 tasks"),
    ]:
        figure(page, table, name, column).locator("a").click()
        expect(page.get_by_role("status")).to_have_text(tasks)
        page.go_back()
    page.locator("svg a[href] circle").last.click()
    expect(page.get_by_role("combobox", name="Round")).to_have_value("2")
    assert not faults


def test_markup_stays_text(evaluated, page, mcr, workspace):
    faults = open_report(page, mcr, workspace)
    injected = page.locator("img, i:not(.gauge i), b:text-is('bold')")
    expect(page.locator("#leaderboard tbody")).to_contain_text(MARKED_UP_NAME)
    expect(page.locator("#method")).to_contain_text(MARKUP)
    page.get_by_role("link", name="Pull requests").click()
    page.get_by_label("Search").fill("onerror")
    expect(page.locator("#explorer tbody tr")).to_contain_text([MARKUP])
    expect(injected).to_have_count(0)
    page.locator("#explorer tbody a").click()
    for part in ("h2", ".diff", "details[open]", "details.card >> nth=0", "details.card >> nth=1"):
        expect(page.locator(f"#explorer {part}")).to_contain_text(MARKUP)
    expect(injected).to_have_count(0)
    assert page.title() != "broken" and not faults


def test_a_long_list_comes_a_page_at_a_time(page, mcr, workspace):
    dataset = dataset_of(workspace, [row(pr, defects=[defect(1, "a")]) for pr in range(130)])
    judged(workspace, dataset, "x", {task(pr): [] for pr in range(130)})
    open_report(page, mcr, workspace, "--rule", "micro")
    page.get_by_role("link", name="Pull requests").click()
    expect(page.locator("#explorer tbody tr")).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#explorer tbody tr")).to_have_count(130)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()
