"""Reading what a test command did: passed, failed, or never reached a verdict."""

import re
from xml.etree import ElementTree

from mcr.evaluation.oracles.tests.records import Execution
from mcr.programs.sandbox import Ran
from mcr.settings.oracles import EnvironmentCommands

_KEPT_CHARACTERS = 4000
_COULD_NOT_RUN = re.compile(
    r"\b(?:ModuleNotFound|Import|Syntax|Indentation|Memory)Error\b|\bERROR (?:at setup of|collecting)\b"
    r"|Cannot find (?:module|package)|No tests? (?:were )?found|COMPILATION ERROR|cannot find symbol"
    r"|\berror (?:CS|TS)\d+|\[(?:build|setup) failed\]|could not compile"
)


def unfinished(ran: Ran, cause: str) -> Execution:
    cause = "ran out of time" if ran.status is None else cause
    return Execution(status="error", output=f"{ran.output[-_KEPT_CHARACTERS:]}\n[{cause}]")


def from_exit_status(ran: Ran, given: EnvironmentCommands) -> Execution:
    if ran.status == 0:
        return Execution(status="passed")
    if ran.status not in given.failure_statuses or _COULD_NOT_RUN.search(ran.output):
        return unfinished(ran, f"the test could not run (exit status {ran.status})")
    return _failure(ran, given)


def from_report(ran: Ran, report: bytes, given: EnvironmentCommands) -> Execution:
    """Reads a JUnit XML report.

    A pass needs every case to have run, so skipping a test or leaving early wins nothing.
    """
    try:
        root = ElementTree.fromstring(report)
    except (ElementTree.ParseError, LookupError, ValueError):
        return unfinished(ran, f"no test report was written (exit status {ran.status})")
    cases = list(root.iter("testcase"))
    if not ran.output.strip():  # Some runners write nothing but the report.
        ran = Ran(ran.status, "".join(root.itertext()).strip())
    failures = [failure.get("message", "") for failure in root.iter("failure")]
    if not cases or any(case.find(tag) is not None for case in cases for tag in ("error", "skipped")):
        return unfinished(ran, "no test ran, or one was skipped or could not be set up")
    if any(_COULD_NOT_RUN.match(message) for message in failures):
        return unfinished(ran, "the test could not load what it needs")
    names = tuple(case.get("name", "") for case in cases)
    if failures and ran.status is not None:
        return _failure(ran, given).replace(cases=names)
    return Execution(status="passed", cases=names) if ran.status == 0 else unfinished(ran, f"exit status {ran.status}")


def _failure(ran: Ran, given: EnvironmentCommands) -> Execution:
    if given.error_pattern and given.error_pattern.search(ran.output):
        return unfinished(ran, "the output matches error_pattern")
    return Execution(status="failed", output=ran.output[-_KEPT_CHARACTERS:])
