"""Decisions and rulings outlive rebuilds, other judges, hand edits and upgrades."""

from pathlib import Path

import pytest

from mcr.evaluation.runs.results import Identity, PairLabel, Results
from mcr.labels.corrections.corrections import apply_corrections
from mcr.labels.corrections.decisions import Decision, Decisions
from mcr.labels.lives import WholeKey
from mcr.records.hashing import digest
from mcr.records.reviews import Match, Review, Verdict
from mcr.records.tasks import Location
from tests.audit.conftest import PR, edit_by_hand, entries_of, key_of, review
from tests.builders import dataset_of, defect, finding, row
from tests.building.test_annotation import annotator
from tests.stories import reviewed_once


def rule(client, *matches):
    [name] = client.labels()["findings"]
    client.decide(name, "accept", matches=matches)


def test_corrections_follow_their_defects_when_a_model_words_and_numbers_them_otherwise(
    mcr, model_server, serve, workspace
):
    def build(model, *titles):
        def reply(body):
            answer = annotator()(body)
            found = answer.get("defects")
            return (
                {"defects": [found[0] | {"title": each, "description": each} for each in titles]} if found else answer
            )

        model_server(reply)
        mcr("build", "--from", "saved", "--annotator", f"openai/{model}")
        return {each.title: name for name, each in entries_of(workspace).items()}

    def caught():
        mcr("judge", "--judge", "offline")
        return mcr("score", "--json").json["runs"][0]["whole_pr"]["tp"]

    reviewed_once().save(Path("saved"))
    first = ("The last item is dropped", "No docstring", "An empty cart raises", "It crashes on nothing", "Poor name")
    dropped, docstring, empty, crashes, name = map(build("a", *first).get, first)
    review(workspace, finding("Unrelated words"))
    assert caught() == 0
    client = serve()
    client.decide(dropped, "accept", edit={"title": "In the labeller's words"})
    client.decide(docstring, "reject")
    client.decide(crashes, "merge", into=empty)
    rule(client, empty)
    edit_by_hand(workspace, name, title="Named by hand")
    second = ("A docstring is missing", "Currency ignored", "The name is poor", "Raises for an empty cart")
    second += ("Given nothing, it crashes", "pop() loses the last item")
    for _ in range(2):
        assert build("b", *second) == {
            "In the labeller's words": dropped,
            "Raises for an empty cart": empty,
            "Named by hand": name,
            "Currency ignored": "DEFECT-1001-6",
        }
    assert caught() == 1
    client = serve()
    client.ask("undo", {"item": [PR, docstring]})
    client.ask("publish", {})
    assert entries_of(workspace)[docstring].title == "A docstring is missing"


def test_a_rejection_follows_a_defect_that_a_rebuild_files_under_another_comment(built, serve, workspace):
    serve().decide("DEFECT-4", "reject")
    regrouped = defect(3, "It still pops", comment_ids=(3, 4))
    unrelated = defect(5, "Lacks a test", comment_ids=(5, 4))
    [rebuilt] = apply_corrections(workspace, "built", [row(1, 1, [unrelated, regrouped])])
    assert [each.defect_id for each in rebuilt.ground_truth.defects] == ["DEFECT-5"]


def test_rulings_hold_under_both_of_two_judges_that_differ(built, serve, workspace, mcr):
    def caught():
        runs = (mcr("score", "--judge", judge, "--json").json["runs"][0] for judge in ("keen", "strict"))
        return [(run["tp"], run["whole_pr"]["tp"]) for run in runs]

    said, results = finding("The caller loses data"), Results(workspace, built)
    review(workspace, said)
    key = WholeKey(list(built.rows()))
    hashes = {life.defect_id: life.entries[0].content_hash for life in key.lives}
    for name, matches in (("keen", [Match(finding=0, defect=hashes["DEFECT-1"])]), ("strict", [])):
        judge = results.save_judge(Identity(name=name, settings={"is": name}))
        address = results.verdict_address(judge, key.rows[0].task_id, Review(findings=(said,)))
        results.save_verdict(address, Verdict(judged=tuple(hashes.values()), matches=matches, compared=()))
    assert caught() == [(1, 1), (0, 0)]
    client = serve()
    [item] = (each for each in client.labels()["items"] if each["origin"] == "finding")
    votes = client.labels()["findings"][item["name"]]["entries"][0]["votes"]
    assert item["doubtful"] and {vote["who"]: vote["same"] for vote in votes} == {"keen": True, "strict": False}
    rule(client, "DEFECT-1")
    assert caught() == [(1, 1), (1, 1)]
    rule(client)
    assert caught() == [(0, 0), (0, 0)]
    client.ask("undo", {})
    assert caught() == [(1, 1), (1, 1)]
    client.ask("undo", {})
    assert caught() == [(1, 1), (0, 0)]


def test_a_finding_is_ruled_on_against_the_defects_of_other_rounds(built, serve, workspace, mcr):
    def figures():
        mcr("judge", "--judge", "offline")
        [run] = mcr("score", "--json").json["runs"]
        return run["whole_pr"]["tp"], run["whole_pr"]["early"]

    review(workspace, finding("Still pops"))
    assert figures() == (1, 1)
    client = serve()
    [shown] = client.labels()["findings"].values()
    ticked = [(entry["id"], entry["when"]) for entry in shown["entries"] if entry["same"]]
    assert ticked == [("DEFECT-4", "Raised in round 2; its code was already here")]
    rule(client)
    assert figures() == (0, 0)


def test_a_match_with_a_duplicate_passes_to_the_defect_that_it_is_merged_into(built, serve, workspace, mcr):
    review(workspace, finding("The caller loses data"))
    mcr("judge", "--judge", "offline")
    client = serve()
    rule(client, "DEFECT-4")
    [shown] = client.decide("DEFECT-4", "merge", into="DEFECT-1")["findings"].values()
    assert [entry["id"] for entry in shown["entries"] if entry["same"]] == ["DEFECT-1"]
    client.ask("publish", {})
    mcr("judge", "--judge", "offline")
    assert mcr("score", "--json").json["runs"][0]["tp"] == 1
    rule(client)
    assert mcr("score", "--json").json["runs"][0]["tp"] == 0


def test_decisions_as_the_last_release_stored_them_are_shown_and_can_be_undone(built, serve, workspace, mcr):
    said, first = finding("Mutates its argument"), next(built.rows())
    review(workspace, said)
    mcr("judge", "--judge", "offline")
    [entry], decisions = first.ground_truth.defects, Decisions(workspace, "built")
    pairs = (digest(first.task_id, said.content_hash, each.content_hash) for each in first.ground_truth.entries())
    for subject in ("DEFECT-4", *(f"PAIR-{pair}" for pair in pairs)):
        decisions.save(Decision(pr=PR, subject=subject, labeller="one", outcome="reject"))
    Results(workspace, built).save_pair_label(PairLabel(task_id=first.task_id, finding=said, defect=entry, same=False))
    client = serve()
    [(name, shown)] = client.labels()["findings"].items()
    assert [each["same"] for each in shown["entries"]] == [False, False]
    assert client.labels()["items"][-1]["outcome"] == "reject"
    assert mcr("score", "--json").json["runs"][0]["tp"] == 0
    for item in (name, "DEFECT-4"):
        client.ask("undo", {"item": [PR, item]})
    assert mcr("score", "--json").json["runs"][0]["tp"] == 1
    client.ask("redo", {})
    client.ask("publish", {})
    assert list(key_of(workspace)) == ["DEFECT-1"]


def test_a_later_decision_does_not_bring_back_words_that_were_edited_by_hand(built, serve, workspace):
    one = serve("one")
    one.decide("DEFECT-1", "accept", edit={"title": "The first one's"})
    one.ask("publish", {})
    edit_by_hand(workspace, "DEFECT-1", title="By hand")
    serve("two").decide("DEFECT-1", "accept")
    one.decide("DEFECT-4", "merge", into="DEFECT-1")
    one.ask("publish", {})
    assert {name: each.title for name, each in entries_of(workspace).items()} == {"DEFECT-1": "By hand"}


@pytest.mark.parametrize(("second", "published"), [({}, "taste"), ({"visibility": "diff"}, None)])
def test_labellers_differ_on_visibility_only_where_both_give_one(built, serve, workspace, second, published):
    serve("one").decide("DEFECT-1", "accept", edit={"title": "Reworded"} | second)
    serve("two").decide("DEFECT-1", "accept", edit={"visibility": "taste"})
    serve("two").ask("publish", {})
    assert entries_of(workspace)["DEFECT-1"].visibility == published


def test_a_labeller_who_takes_back_their_own_visibility_has_no_opinion_on_it(built, serve, workspace):
    for labeller, visibility in (("one", "diff"), ("one", ""), ("two", "taste")):
        serve(labeller).decide("DEFECT-1", "accept", edit={"visibility": visibility})
    serve("two").ask("publish", {})
    assert entries_of(workspace)["DEFECT-1"].visibility == "taste"


def test_a_defect_that_two_labellers_add_is_merged_by_whoever_settles(built, serve, workspace, mcr):
    edits = {who: {"title": f"Leaks, says {who}", "taxonomy": "F.2", "present": [True] * 3} for who in ("one", "two")}
    first, second = (serve(who).decide("", "add", edit=edit)["name"] for who, edit in edits.items())
    assert first not in serve("two").labels()["subjects"]
    assert "no second person has seen: 2" in mcr("audit", "--status").stdout
    third = serve("third", settle=True)
    assert {item["name"] for item in third.ask("session")["queue"]} == {first, second}
    third.decide(second, "merge", into=first)
    third.decide(first, "accept")
    assert third.ask("publish", {})["unchecked_additions"] == 0
    assert entries_of(workspace).keys() & {first, second} == {first}


def test_check_reports_what_an_earlier_page_let_through(workspace, mcr):
    places = (Location(file="app.py", lines="abc"), Location(file="app.py", lines="99999-5"), Location(file="no.py"))
    added = [defect(at, f"Problem {at}", source="audit", location=place) for at, place in enumerate(places)]
    dataset_of(workspace, [row(1, 1, [*added, defect(3, "Unnamed", title="", taxonomy=None, source="audit")])])
    report = mcr("check", "--json").stdout
    for cause in ("'abc' is not a line", "ends before it starts", "no.py", "has no title", "has no category"):
        assert cause in report
