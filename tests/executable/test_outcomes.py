import pytest

from mcr.evaluation.oracles.tests.outcomes import from_exit_status, from_report
from mcr.programs.sandbox import Ran
from mcr.settings.oracles import EnvironmentCommands

PASS, FAIL = "<testcase/>", '<testcase><failure message="assert 1 == 2"/></testcase>'


@pytest.mark.parametrize(
    ("status", "cases", "expected"),
    [
        (0, PASS, "passed"),
        (1, PASS + FAIL, "failed"),
        (0, FAIL, "failed"),
        (1, '<testcase><failure message="Failed: DID NOT RAISE ImportError"/></testcase>', "failed"),
        (1, '<testcase><failure message="ModuleNotFoundError: No module named x"/></testcase>', "error"),
        (1, FAIL + "<testcase><error/></testcase>", "error"),
        (0, PASS + "<testcase><skipped/></testcase>", "error"),
        (0, "", "error"),
        (0, "<testcase", "error"),
        (3, PASS, "error"),
        (None, FAIL, "error"),
    ],
)
def test_a_junit_report(status, cases, expected):
    report = f"<testsuites><testsuite>{cases}</testsuite></testsuites>".encode()
    assert from_report(Ran(status, ""), report, EnvironmentCommands()).status == expected


@pytest.mark.parametrize(
    ("status", "output", "given", "expected"),
    [
        (0, "", {}, "passed"),
        (1, "AssertionError", {}, "failed"),
        (1, "Error: Cannot find module 'left-pad'", {}, "error"),
        (2, "", {}, "error"),
        (None, "", {}, "error"),
        (101, "panicked", {"failure_statuses": [101]}, "failed"),
        (1, "no database", {"error_pattern": "no data"}, "error"),
    ],
)
def test_an_exit_status(status, output, given, expected):
    assert from_exit_status(Ran(status, output), EnvironmentCommands(**given)).status == expected
