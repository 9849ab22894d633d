import asyncio

import pytest

from mcr.building.annotation.offline.annotator import OfflineAnnotator
from mcr.building.filters.rules import keep_or_reject
from mcr.records.tasks import Location
from mcr.settings.building import FilterSettings
from mcr.sources.saved.parsing import read_saved
from tests.stories import Story

FILLER = "".join(f"step_{number}()\n" for number in range(20))


def suggestion(text):
    return f"```suggestion\n{text}\n```"


@pytest.fixture
def annotated(tmp_path):
    """The category of a story's only defect, and the rounds that are free of it."""

    def annotate(story):
        history = keep_or_reject(read_saved(story.merge().save(tmp_path)), FilterSettings(require_code=False))
        annotator = OfflineAnnotator()
        [found] = asyncio.run(annotator.extract(history, 1, None))
        first = next(event for event in history.rounds[0].ground_truth.discussion if event.file_path)
        found = found.replace(location=Location.at(first.file_path, first.line_end))
        return found.category, sorted(asyncio.run(annotator.link(history, [found], 0, None))[found.id].absent_in)

    return annotate


@pytest.mark.parametrize(
    ("path", "line", "comment", "category"),
    [
        ("a.py", "total=price+tax", suggestion("total = price + tax"), "E.2"),
        ("a.py", "total = 0  # in cnets", suggestion("total = 0  # in cents"), "E.1.1"),
        ("a.md", "First install it.", suggestion("First, install it."), "E.1.1"),
        ("a.ts", "const t = sum(prices);", suggestion("const total = sum(prices);"), "E.1.1"),
        ("a.py", "total = add(prices)", suggestion("total = sum(prices)"), "E.3.2"),
        ("A.java", "int total;", suggestion("private final int total;"), "E.1.2"),
        ("a.py", "def total(prices):", suggestion("def total(prices) -> int:"), "E.1.2"),
        ("A.cs", "if (count > limit)", suggestion("if (count >= limit)"), "F.2"),
        ("a.py", "left = start - end", suggestion("left = end - start"), "F.2"),
        ("a.py", "if n is not None and n > top:", suggestion("if n is not None and n >= top:"), "F.2"),
        ("a.py", "half = total // 3", suggestion("half = total // 2"), "F.2"),
        ("a.py", "from cart import tax, price", suggestion("from cart import price, tax"), "E.2"),
        ("a.js", "return null;", suggestion("throw new RangeError(id);"), "F.4"),
        ("a.js", "console.log(cart);", suggestion(""), "E.3.1"),
        ("a.py", "total = 0", "Hmm, do we use this anywhere?", "E.3.1"),
        ("a.py", "total = 0", "Mind adding a test with an empty cart?", "E.4"),
        ("A.java", "var in = open(path);", "Looks like this stream never gets closed.", "F.3"),
    ],
)
def test_the_category_follows_the_words_and_the_suggested_edit(annotated, path, line, comment, category):
    story = Story()
    story.push("Add", {path: f"{line}\n"})
    story.comment(comment, path, line)
    story.push("Revise", {path: "revised\n"})
    assert annotated(story) == (category, [2])


PUSHES = {
    "on it": ("cart.py", "items.pop()", "items.sort()"),
    "on it again": ("cart.py", "items.sort()", "items.copy()"),
    "beside it": ("cart.py", "step_1()", "step_one()"),
    "far from it": ("cart.py", "step_19()", "last_step()"),
    "another file": ("shop.py", "pass", "open_shop()"),
    "a test": ("tests/test_cart.py", "pass", "assert total([])"),
}


@pytest.mark.parametrize(
    ("comment", "steps", "absent_in"),
    [
        ("This drops an item.", ["far from it", "on it"], [3]),
        ("This drops an item.", ["far from it", "author: Fixed.", "on it"], [2, 3]),
        ("This drops an item.", ["author: Fixed.", "far from it", "on it"], [2, 3]),
        ("This drops an item.", ["author: Not fixed yet.", "far from it"], []),
        ("This drops an item.", ["author: Good point, will do.", "far from it"], [2]),
        ("This drops an item.", ["author: It is a marker.", "beside it", "on it"], [3]),
        ("This drops an item.", ["author: That is for a separate PR.", "beside it"], []),
        ("This drops an item.", ["on it", "reviewer: It should not mutate at all.", "on it again"], [3]),
        ("This drops an item.", ["on it", "reviewer: Thanks, much better.", "on it again"], [2, 3]),
        ("This drops an item.", ["on it", "reviewer: Yes, no more concerns.", "on it again"], [2, 3]),
        ("This drops an item.", ["far from it", "reviewer: It still does.", "another file"], []),
        ("This drops an item.", ["author: This will be fixed in a separate PR.", "another file"], []),
        ("This drops an item.", ["author: That hasn\u2019t been fixed.", "another file"], []),
        ("This drops an item.", ["author: I added this on purpose.", "another file"], []),
        ("This drops an item.", ["another file"], []),
        ("This drops an item.", ["another file", "author: Done, in the caller."], [2]),
        ("This needs a test.", ["another file", "a test"], [3]),
    ],
)
def test_the_round_of_the_fix_weighs_the_pushes_against_the_replies(annotated, comment, steps, absent_in):
    story = Story()
    story.push("Add", {"cart.py": f"items.pop()\n{FILLER}", "shop.py": "pass\n", "tests/test_cart.py": "pass\n"})
    thread = story.comment(comment, "cart.py", "items.pop()")
    for step in steps:
        if step in PUSHES:
            story.push(step, edit=PUSHES[step])
            story.review("CHANGES_REQUESTED")  # makes the push a round
        else:
            by, text = step.split(": ")
            story.reply(thread, text, by)
    assert annotated(story)[1] == absent_in
