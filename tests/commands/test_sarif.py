import pytest

from mcr.evaluation.reviewers.sarif import SarifLog
from tests.commands.repositories import review_with


def findings(*results, **run):
    return SarifLog.model_validate({"runs": [{"results": results, **run}]}).findings()


def result(text="Wrong", **fields):
    return {"message": {"text": text}} | fields


def at(region=None, **file):
    return [{"physicalLocation": {"artifactLocation": file, "region": region}}]


def test_a_real_tools_log_gives_paths_in_the_repository(history):
    review = review_with("ruff check --isolated --select F821 --exit-zero --output-format sarif > $RB_OUT", history)
    assert [(each.title, str(each.location)) for each in review.findings] == [
        ("F821: Undefined name `shipping`", "app.py:6")
    ]


def test_results_that_report_no_problem_are_dropped():
    kept = findings(
        result("passed", kind="pass"),
        result("suppressed", suppressions=[{"kind": "inSource"}]),
        result("overruled", suppressions=[{"kind": "external", "status": "rejected"}]),
        result("plain", suppressions=[]),
        result("gone", baselineState="absent"),
    )
    assert [(each.description, each.state) for each in kept] == [
        ("overruled", None),
        ("plain", None),
        ("gone", "Resolved"),
    ]


def test_messages_and_paths_are_looked_up():
    rule = {"id": "R1", "messageStrings": {"default": {"text": "{0} shadows {1} in {{}}"}}}
    first, second, third = findings(
        {"ruleIndex": 0, "message": {"id": "default", "arguments": ["a", "b"]}, "locations": at(index=0)},
        result(locations=at({"startLine": 3, "endLine": 4}, uri="my%20file.py", uriBaseId="SRC")),
        result(locations=at(uri="c.py", uriBaseId="%SRCROOT%")),
        tool={"driver": {"rules": [rule]}},
        artifacts=[{"location": {"uri": "a.py"}}],
        originalUriBaseIds={"SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "ROOT": {"uri": "file:///work/repo/"}},
    )
    assert first.title == "R1: a shadows b in {}"
    assert [str(each.location) for each in (first, second, third)] == ["a.py", "/work/repo/src/my file.py:3-4", "c.py"]


def test_a_rule_is_looked_up_in_its_own_component():
    def component(text):
        return {"rules": [{"id": text, "messageStrings": {"m": {"text": text}}}]}

    in_extension = {"rule": {"index": 0, "toolComponent": {"index": 0}}, "message": {"id": "m"}}
    tool = {"driver": component("own"), "extensions": [component("plugin")]}
    assert [each.title for each in findings(in_extension, tool=tool)] == ["plugin: plugin"]


def test_nulls_and_unusable_locations_lose_no_result():
    kept = findings(
        result(kind=None, rule=None, locations=at({"startLine": -1, "endLine": "end"}, uri="a.py", index=None)),
        result(locations="a.py"),
        tool={"driver": {"rules": None}},
        invocations=None,
    )
    assert [str(each.location) for each in kept] == ["a.py", "None"]


def test_a_run_without_results_is_a_failure_and_an_empty_one_is_not():
    assert findings() == []
    with pytest.raises(ValueError, match="did not finish"):
        SarifLog.model_validate({"runs": [{}]}).findings()
