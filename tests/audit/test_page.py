import pytest
from playwright.sync_api import expect

from mcr.datasets.versions import open_dataset
from mcr.evaluation.runs.results import Results
from mcr.records.tasks import Event
from tests.audit.conftest import HOSTILE, key_of
from tests.builders import DIFF, dataset_of, defect, finding, row, store_reviews

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))

    def go(client):
        page.goto(f"{client.url}/#{client.token}")
        page.wait_for_selector("body[aria-busy=false]")

    yield go
    assert errors == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")


def publish(page):
    press(page, "p")
    press(page, "Enter")
    expect(page.locator("dialog h1")).to_contain_text("Published")
    press(page, "Escape")


def test_a_whole_audit_by_keyboard(built, serve, workspace, page, visit):
    visit(serve())
    expect(page.locator("aside h1")).to_have_text("Poor name")
    expect(page.locator("#raised .marked")).to_contain_text("items.pop()")
    expect(page.locator("aside .comment").first).to_contain_text("Why total?")
    press(page, "a", "u", "r")  # typed ahead
    expect(page.locator("aside .doubt")).to_contain_text("does not touch app.py")
    press(page, "l", "f", "m", "1")
    expect(page.locator("aside .comment").first).to_contain_text(HOSTILE)
    press(page, "a")
    press(page, *"Che", "Tab", *"Maj", "Enter")
    expect(page.get_by_role("status")).to_contain_text("All decided")
    press(page, "n")
    page.keyboard.type("A rare overflow")
    page.locator("#raised .line").first.click()
    page.locator("#raised .line").last.click(modifiers=["Shift"])
    press(page, "Enter")
    page.reload()
    expect(page.locator("#tabs")).to_contain_text("5 / 5")
    publish(page)
    *known, added = sorted(
        next(open_dataset(workspace).rows()).ground_truth.defects,
        key=lambda each: each.source == "audit" and not each.comment_ids,
    )
    assert key_of(workspace) == {
        "DEFECT-1": ["New", "Open", "Resolved"],
        "DEFECT-3": ["New", "Open", "Open"],
        added.defect_id: ["New", "Open", "Open"],
    }
    assert (known[1].taxonomy, known[1].severity) == ("F.4", "Major")
    assert (added.title, str(added.location), added.source) == ("A rare overflow", "app.py:1-3", "audit")
    assert page.title() == "mcr audit" and page.locator("img").count() == 0


def test_verdicts_and_settling(built, serve, workspace, page, visit, mcr):
    store_reviews(workspace, built, "secret-reviewer", {"acme__shop-1_round1": [finding(f"Data is lost {HOSTILE}")]})
    mcr("judge", "--judge", "offline", status=3)
    serve("one").decide("DEFECT-1", "reject")
    visit(serve("two"))
    press(page, "j", "a", "v")
    expect(page.locator("aside h1")).to_contain_text(HOSTILE)
    assert "secret" not in page.content()
    press(page, "1", "a")
    assert [label.defect.defect_id for label in Results(workspace, built).pair_labels() if label.same] == ["DEFECT-1"]
    visit(serve("third", settle=True))
    expect(page.locator("aside .choice").first).to_contain_text("one rejected it")
    press(page, "1")
    publish(page)
    expect(page.locator("dialog")).to_contain_text("Kappa")
    assert "DEFECT-1" not in key_of(workspace)


def test_a_mined_defect_is_shown_with_its_fix_and_a_stale_token_is_explained(workspace, serve, page, visit):
    patch = DIFF.replace("+    items.pop()", "-    items.pop()")
    fix = Event(
        event_id="fix", round_id=1, event_type="commit", commit_sha="f" * 40, commit_message="Stop popping", patch=patch
    )
    dataset_of(
        workspace, [row(1, 1, [defect(1, "Pops", source="fix", fix_sha="f" * 40)], {"discussion": (fix,)})], "mined"
    )
    visit(client := serve())
    expect(page.locator("#pushed")).to_contain_text("Stop popping")
    expect(page.locator("#pushed .removed")).to_contain_text("items.pop()")
    press(page, "r")
    publish(page)
    assert key_of(workspace, "mined@2") == {}
    page.goto(f"{client.url}/#stale")
    expect(page.get_by_role("status")).to_contain_text("changes with each run")
