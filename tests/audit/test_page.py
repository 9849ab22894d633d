import pytest
from playwright.sync_api import expect

from mcr.datasets.versions import open_dataset
from mcr.evaluation.audit.status import audit_status
from mcr.evaluation.runs.results import Results
from mcr.records.tasks import Event
from tests.audit.conftest import HOSTILE, edit_by_hand, entries_of, key_of, review
from tests.builders import DIFF, dataset_of, defect, finding, row, store_reviews
from tests.conftest import launched_chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def context():
    with launched_chromium() as browser:
        yield browser.new_context(viewport={"width": 1280, "height": 800})


@pytest.fixture
def page(context):
    with context.new_page() as opened:
        yield opened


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
        wait(page)


def wait(page):
    page.wait_for_function("() => document.body.ariaBusy === 'false'", polling=10)


def go_to(page, title):
    page.locator("#queue li", has_text=title).click()
    wait(page)


def outcomes(client):
    return {item["name"]: item["outcome"] for item in client.labels()["items"] if item["outcome"]}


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
    press(page, "a", "u", "r")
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
    page.select_option("[name=taxonomy]", "F.2")
    page.select_option("[name=visibility]", "repository")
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
    assert (added.visibility, known[0].visibility) == ("repository", None)
    assert page.title() == "mcr audit" and page.locator("img").count() == 0


def test_verdicts_and_settling(built, serve, workspace, page, visit, mcr):
    store_reviews(workspace, built, "secret-reviewer", {"acme__shop-1_round1": [finding(f"Data is lost {HOSTILE}")]})
    mcr("judge", "--judge", "offline", status=3)
    serve("one").decide("DEFECT-1", "reject")
    visit(serve("two"))
    press(page, "j", "a", "v")
    expect(page.locator("aside h1")).to_contain_text(HOSTILE)
    assert "secret" not in page.content()
    page.locator("aside .choice", has_text="Mutates its argument").click()
    press(page, "a")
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


@pytest.mark.parametrize("pause", [0, 150], ids=["before the answer", "after it"])
def test_repeated_input_makes_one_decision_on_the_item_shown(built, serve, page, visit, pause):
    def click_twice(button):
        box = button.bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 5)
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(pause)

    def enter_twice(button):
        button.focus()
        for _ in range(2):
            page.keyboard.press("Enter")
            page.wait_for_timeout(pause)

    visit(client := serve())
    for twice in (click_twice, enter_twice):
        for label, outcome in (("not a defect", "reject"), ("save", "edit")):
            if label == "save":
                press(page, "e", "!")
            twice(page.get_by_role("button", name=label))
            wait(page)
            assert outcomes(client) == {"DEFECT-2": outcome}
            press(page, "u")


def test_a_key_typed_before_an_item_is_shown_does_not_decide_it(built, serve, page, visit):
    visit(client := serve())
    keydown = "new KeyboardEvent('keydown', {key, bubbles: true})"
    page.evaluate(f"for (const key of 'rrja') document.body.dispatchEvent({keydown})")
    expect(page.get_by_role("status")).to_contain_text("was ignored")
    assert outcomes(client) == {"DEFECT-2": "reject"}


def test_undo_takes_back_one_step_and_redo_restores_it_even_after_a_restart(built, serve, page, visit):
    visit(serve())
    press(page, "e")
    page.fill("[name=title]", "Reworded")
    press(page, "Enter", "k", "r", "n")
    page.fill("[name=title]", "Typed with care")
    page.select_option("[name=taxonomy]", "F.2")
    press(page, "Enter")
    go_to(page, "Typed with care")
    press(page, "r")
    visit(client := serve())
    press(page, "u")
    expect(page.locator("aside h1")).to_have_text("Typed with care")
    assert list(outcomes(client).values()) == ["reject", "edit"]
    press(page, "u", "u")
    expect(page.locator("aside h1")).to_have_text("Reworded")
    assert outcomes(client) == {"DEFECT-2": "edit"}
    press(page, "u")
    expect(page.locator("aside h1")).to_have_text("Poor name")
    press(page, "U", "U", "U")
    expect(page.locator("aside h1")).to_have_text("Typed with care")
    go_to(page, "Reworded")
    press(page, "u")
    assert list(outcomes(client).values()) == ["edit", "edit"]


def test_a_ruling_holds_when_its_defect_is_reworded(built, serve, workspace, page, visit, mcr):
    def hits():
        mcr("judge", "--judge", "offline")
        [run] = mcr("score", "--json").json["runs"]
        return run["tp"], run["whole_pr"]["tp"]

    review(workspace, finding("Mutates its argument"))
    assert hits() == (1, 1)
    visit(serve())
    press(page, "v", "r", "v", "j", "e")
    page.fill("[name=title]", "Mutates its own argument")
    press(page, "Enter")
    publish(page)
    assert (entries_of(workspace)["DEFECT-1"].title, hits()) == ("Mutates its own argument", (0, 0))
    visit(serve())
    press(page, "v")
    expect(page.locator("aside .about")).to_contain_text("rejected")
    press(page, "w")
    assert hits() == (1, 1)


def test_a_hand_edit_and_the_audit_both_hold_or_the_conflict_is_named(built, serve, workspace, page, visit):
    visit(serve())
    go_to(page, "Still pops")
    press(page, "s", *"Maj", "Enter")
    go_to(page, "Mutates its argument")
    press(page, "r")
    publish(page)
    edit_by_hand(workspace, "DEFECT-4", title="By hand")
    press(page, "u")
    publish(page)
    assert {name: (each.title, each.severity) for name, each in entries_of(workspace).items()} == {
        "DEFECT-1": ("Mutates its argument", "Normal"),
        "DEFECT-4": ("By hand", "Major"),
    }
    press(page, "u")
    expect(page.get_by_role("status")).to_contain_text("DEFECT-4 of acme/shop#1 was edited by hand after this step")
    go_to(page, "By hand")
    expect(page.locator("aside")).to_contain_text("The hand edit holds")
    press(page, "s", *"Min", "Enter")
    publish(page)
    assert (entries_of(workspace)["DEFECT-4"].title, entries_of(workspace)["DEFECT-4"].severity) == ("By hand", "Minor")


def test_a_second_labeller_sees_nothing_of_the_firsts_work(built, serve, workspace, page, visit, mcr):
    def seen():
        visit(serve("two"))
        defects = page.inner_text("nav")
        press(page, "v", "p")
        return page.inner_text("aside"), defects, page.inner_text("nav"), page.locator("dialog table").all_inner_texts()

    review(workspace, finding("Mutates its argument"))
    mcr("judge", "--judge", "offline")
    serve("two").decide("DEFECT-2", "accept")
    before, one = seen(), serve("one")
    one.decide("DEFECT-1", "accept", edit={"title": "In the first one's words"})
    one.decide("DEFECT-4", "reject")
    one.decide("DEFECT-2", "reject")
    one.decide("", "add", edit={"title": "Only the first saw this", "taxonomy": "F.2", "present": [True] * 3})
    one.decide(next(iter(one.labels()["findings"])), "reject")
    one.ask("publish", {})
    assert seen() == before and "Still pops" in before[0]
    mcr("judge", "--judge", "offline")
    assert seen() == before
    expect(page.locator("dialog")).not_to_contain_text("unpublished")
    assert "unpublished" not in audit_status(workspace, None, labeller="two").markdown()
    assert "Nothing is left" not in audit_status(workspace, None, labeller="two").markdown()
    expect(page.locator("dialog code")).to_contain_text(f"--dir {workspace.root}")


def test_a_visibility_and_a_severity_can_go_back_to_unknown(workspace, serve, page, visit):
    dataset_of(workspace, [row(1, 1, [defect(1, "Mutates its argument", visibility="diff", severity="Major")])])
    visit(serve())
    press(page, "i")
    page.select_option("[name=visibility]", label="Unknown")
    page.select_option("[name=severity]", label="Unknown")
    press(page, "Enter")
    expect(page.locator("aside")).to_contain_text("visibility unknown")
    press(page, "a")
    publish(page)
    assert (entries_of(workspace)["DEFECT-1"].visibility, entries_of(workspace)["DEFECT-1"].severity) == (None, None)


def test_a_settled_item_says_so_and_can_be_reopened(built, serve, workspace, page, visit):
    one, two = serve("one"), serve("two")
    one.decide("DEFECT-1", "reject")
    two.decide("DEFECT-1", "accept")
    serve("third", settle=True).decide("DEFECT-1", "reject")
    assert not any(item["settled"] for item in serve("newcomer").labels()["items"])
    visit(one)
    go_to(page, "Mutates its argument")
    press(page, "a")
    expect(page.get_by_role("status")).to_contain_text("your answer changes nothing")
    expect(page.locator("aside")).to_contain_text("Settled: third rejected it")
    publish(page)
    assert "DEFECT-1" not in key_of(workspace)
    visit(serve("third", settle=True))
    expect(page.locator("#queue .settled")).to_have_count(1)
    press(page, "x")
    expect(page.locator("aside")).to_contain_text("differ on nothing")
    publish(page)
    assert "DEFECT-1" in key_of(workspace)
    press(page, "u")
    expect(page.locator("aside")).to_contain_text("Settled: third rejected it")


def test_each_bad_field_gets_a_message_and_nothing_is_stored(built, serve, page, visit):
    def faults(**values):
        for name, value in values.items():
            page.fill(f"[name={name}]", value)
        press(page, "Enter")
        return page.eval_on_selector_all(".field:has(.fault:not(:empty)) [name]", "all => all.map(each => each.name)")

    visit(client := serve())
    press(page, "n")
    assert faults(description="Only this", file="nowhere.py", lines="abc") == ["title", "taxonomy", "file", "lines"]
    page.select_option("[name=taxonomy]", "F.2")
    assert faults(title="Overflow", file="app.py", lines="99999-5") == faults(lines="99999") == ["lines"]
    expect(page.locator("#lines-fault")).to_contain_text("shows lines 1-3")
    assert outcomes(client) == {}
    assert faults(lines="2-3") == [] and list(outcomes(client).values()) == ["edit"]
    go_to(page, "An empty list")
    press(page, "l", "f")
    expect(page.locator("#taxonomy-fault")).to_have_text("Choose a category.")
    expect(page.locator("[name=present]").last).not_to_be_checked()


def test_no_work_is_dropped_without_a_warning(built, serve, workspace, page, visit, mcr):
    review(workspace, finding("Data is lost"), finding("Something else"))
    mcr("judge", "--judge", "offline")
    visit(client := serve())
    press(page, "e", "End", "!")
    expect(page.get_by_text("not saved")).to_be_visible()
    go_to(page, "Still pops")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    press(page, "Enter")
    expect(page.locator("[name=title]")).to_have_value("Poor name!")
    go_to(page, "Still pops")
    press(page, "y", "m", "1")
    go_to(page, "Mutates its argument")
    press(page, "r")
    expect(page.get_by_role("alert")).to_contain_text("“Still pops”")
    press(page, "Escape")
    assert outcomes(client) == {"DEFECT-4": "merge"}
    press(page, "r", "y")
    go_to(page, "Still pops")
    expect(page.locator("aside")).to_contain_text("neither is in the answer key")
    assert client.ask("status")["outcomes"] == {"rejected": 1, "merged into a rejected defect": 1}
    press(page, "v", "1")
    expect(page.locator("aside .unsaved")).to_be_visible()
    press(page, "j", "y", "k")
    expect(page.locator("aside :checked")).to_have_count(0)
    press(page, "1", "a", "k")
    expect(page.locator("aside .chosen :checked")).to_have_count(1)


def test_one_escape_too_many_loses_no_typed_text(built, serve, page, visit):
    visit(serve())
    press(page, "n")
    page.fill("[name=description]", "A long thought")
    press(page, "Escape")
    expect(page.locator("dialog")).to_contain_text("not saved")
    press(page, "Escape")
    expect(page.locator("[name=description]")).to_have_value("A long thought")
    press(page, "Escape", "y")
    expect(page.locator("form")).to_have_count(0)


def test_a_judge_is_not_quoted_on_a_defect_that_it_never_saw(built, serve, workspace, page, visit, mcr):
    review(workspace, finding("Something else"))
    mcr("judge", "--judge", "offline")
    serve().decide("", "add", edit={"title": "Added later", "taxonomy": "F.2", "present": [True] * 3})
    visit(serve())
    press(page, "v")
    expect(page.locator(".choice", has_text="Added later")).to_contain_text("offline: has not compared")
    expect(page.locator(".choice", has_text="Mutates its argument")).to_contain_text("offline: no match")


def test_a_narrow_window_shows_whole_notices_and_why_there_are_no_verdicts(built, serve, workspace, page, visit):
    page.set_viewport_size({"width": 900, "height": 700})
    for reviewer, reason in (("baseline:parrot", "Only baselines have run"), ("bot", "No judge has seen")):
        review(workspace, finding("Data is lost"), reviewer=reviewer)
        visit(serve())
        press(page, "v")
        expect(page.locator("aside")).to_contain_text(reason)
    press(page, "v", "r")
    notice = page.get_by_role("status")
    expect(notice).to_be_in_viewport(ratio=1)
    assert notice.evaluate("it => it.clientWidth > 800 && it.scrollWidth <= it.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == 900
