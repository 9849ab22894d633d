import json
from pathlib import Path

import pytest

from mcr.evaluation.reviewers.command_contract import TaskFolder
from mcr.evaluation.reviewers.sarif import SarifLog
from tests.commands.repositories import review_with


def findings(*results, **run):
    return SarifLog.model_validate({"runs": [{"results": results, **run}]}).findings()


def result(text="Wrong", **fields):
    return {"message": {"text": text}} | fields


def at(region=None, **file):
    return [{"physicalLocation": {"artifactLocation": file, "region": region}}]


def read(history, log, **options):
    files = TaskFolder(Path.cwd(), history.task, Path.cwd(), has_code=True)
    Path(files.write("tool", "", ())["RB_OUT"]).write_text(json.dumps(log))
    return files.read_review({}, **options)


RUFF = "ruff check --isolated --select F --output-format sarif > $RB_OUT"


def test_a_real_tools_results_count_on_changed_lines_although_it_exits_with_1(history):
    assert [
        (each.title, str(each.location), each.rule, each.severity) for each in review_with(RUFF, history).findings
    ] == [("F821: Undefined name `shipping`", "app.py:6", "F821", "error")]
    assert [each.rule for each in review_with(RUFF, history, all_lines=True).findings] == ["F401", "F821"]


def test_a_linter_is_not_scored_on_an_empty_folder(history):
    review = review_with(RUFF, history, local_repo=())
    assert (review.status, review.may_be_outage) == ("unscored", False) and "--local-repo" in review.reason


def test_a_path_from_a_tools_own_container_is_found_in_the_change(history):
    uris = ("file:///src/app.py", "C:\\build\\app.py", "/src/other.py", "vendor/app.py")
    log = {"runs": [{"results": [result(locations=at({"startLine": 5}, uri=uri)) for uri in uris]}]}
    assert [each.location.file for each in read(history, log).findings] == ["app.py", "app.py"]


def test_severity_and_confidence_fall_back_on_the_rules():
    rule = {"id": "R", "defaultConfiguration": {"level": "note"}, "properties": {"tags": ["HIGH CONFIDENCE"]}}
    own = result(ruleId="R", level="error", properties={"issue_confidence": "LOW"})
    found = findings(own, result(ruleId="R"), result(properties=[]), tool={"driver": {"rules": [rule]}})
    assert [(each.severity, each.confidence) for each in found] == [("error", 0.2), ("note", 0.8), ("warning", None)]


def test_a_bare_message_and_a_number_in_place_of_text_are_read():
    counted = {"message": {"text": "{0} too many", "arguments": [2]}}
    assert [each.title for each in findings({"ruleId": 7, "message": "Wrong"}, counted)] == ["7: Wrong", "2 too many"]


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


@pytest.mark.parametrize("run", [{}, {"results": None, "invocations": [{"executionSuccessful": True}]}])
def test_a_successful_run_without_results_found_nothing(history, run):
    review = read(history, {"version": "2.1.0", "runs": [run]})
    assert (review.status, review.findings) == ("ok", ())


def test_an_earlier_version_is_named(history):
    review = read(history, {"version": "1.0.0", "runs": [{"results": [{"message": "Wrong"}]}]})
    assert review.status == "unscored" and "SARIF 1.0.0" in review.reason


@pytest.mark.parametrize(
    "invocation",
    [
        {"executionSuccessful": False},
        {"toolExecutionNotifications": [{"level": "error"}]},
        {"toolConfigurationNotifications": [{"level": "error"}]},
    ],
)
def test_after_an_error_results_count_but_their_absence_does_not(history, invocation):
    review = read(history, {"runs": [{"results": [result()], "invocations": [invocation]}]})
    assert (review.status, len(review.findings)) == ("ok", 1) and "did not finish" in review.notes[0]
    assert read(history, {"runs": [{"results": [], "invocations": [invocation]}]}).may_be_outage


def test_a_real_tools_percent_encoded_path_is_decoded(history):
    command = "mv app.py 'a b#é%41.py'; ruff check --isolated --select F821 -e --output-format sarif > $RB_OUT"
    assert [each.location.file for each in review_with(command, history, all_lines=True).findings] == ["a b#é%41.py"]


@pytest.mark.parametrize(("line", "column", "lines"), [(5, 1, "3-4"), (5, 2, "3-5"), (4, 1, "3"), (3, 1, "3")])
def test_a_region_stops_before_its_end_column(line, column, lines):
    [found] = findings(result(locations=at({"startLine": 3, "endLine": line, "endColumn": column}, uri="a.py")))
    assert found.location.lines == lines


@pytest.mark.parametrize(
    ("base", "uri", "path"),
    [
        ({"uri": "file:///work/repo"}, "./a.py", "/work/repo/a.py"),
        ({"uri": "src", "uriBaseId": "HIDDEN"}, "a:b.py", "src/a:b.py"),
        ({"uri": "src/", "uriBaseId": "SRC"}, "a.py", "src/a.py"),
        ({"uri": "src/"}, "file://localhost/lib/a.py", "/lib/a.py"),
    ],
)
def test_a_base_is_put_before_a_relative_path(base, uri, path):
    [found] = findings(result(locations=at(uri=uri, uriBaseId="SRC")), originalUriBaseIds={"SRC": base, "HIDDEN": {}})
    assert found.location.file == path


@pytest.mark.parametrize("rule", [{"guid": "rule-guid"}, {"id": "R1/md5"}])
def test_a_rule_is_found_by_its_guid_or_the_start_of_its_id(rule):
    rules = [{"id": "R0"}, {"id": "R1", "guid": "rule-guid", "messageStrings": {"m": {"text": "Weak hash"}}}]
    given = {"rule": rule | {"toolComponent": {"guid": "plugin-guid"}}, "message": {"id": "m"}}
    [found] = findings(given, tool={"extensions": [{}, {"guid": "plugin-guid", "rules": rules}]})
    assert found.description == "Weak hash"


def test_the_results_of_all_runs_count_each_with_its_own_artifacts():
    runs = [{"results": [result(locations=at(index=0))], "artifacts": [{"location": {"uri": uri}}]} for uri in "ab"]
    assert [each.location.file for each in SarifLog.model_validate({"runs": runs}).findings()] == ["a", "b"]


@pytest.mark.parametrize(
    ("places", "status"),
    [(None, "unscored"), (at({"startLine": 1}, uri="app.py"), "unscored"), (at({"startLine": 5}, uri="app.py"), "ok")],
)
def test_with_no_checkout_only_a_tool_that_has_read_the_diff_is_scored(history, places, status):
    files = TaskFolder(Path.cwd(), history.task, Path.cwd())
    Path(files.write("tool", "", ())["RB_OUT"]).write_text(
        json.dumps({"runs": [{"results": [result(locations=places)]}]})
    )
    assert files.read_review({}).status == status
