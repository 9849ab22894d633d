"""Two small reviewers for the demo. Both search the diff for the same patterns, and differ only in their habits.

The patterns were written for the bundled sample, so the scores show what the measures mean and nothing else.
"""

import re

from mcr.changes.diffs import parse_diff, patch_lines
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import Location, Task

NEW_POINTS_A_ROUND = 2

_PATTERNS = {
    r"range\(\w+ - 1\)": "Off by one: this range makes one attempt too few",
    r"len\(.*\) > self\.limit": "This condition lets it grow to one entry over its limit",
    r"^\s*BufferedReader \w+ =": "The reader is never closed, which leaks a file handle",
    r'== "': "Strings are compared with == instead of equals",
    r"innerHTML = .*\$\{\w+\}": "Unescaped text in innerHTML allows XSS",
    r'"SELECT .*" \+': "Building the query from text allows SQL injection",
    r": any\b": "Avoid the type any",
    r"\.Count\(\) > 0": "Count() walks the whole sequence; Any() stops at once",
    r"except Exception": "Catching Exception swallows programming errors",
    r"^\s*print\(": "This print looks like a leftover from debugging",
}
_NITS = {
    r"^\s*(def|class|export|public) ": "Consider a comment here",
    r"^\s*return ": "Consider logging the result",
    r"[(= ]\d+\b": "Consider a named constant",
}


def _search(task: Task, patterns: dict[str, str]) -> dict[str, Location]:
    """Each remark that applies, from the top down, with the first added line that it applies to."""
    added = [
        (file.path, line)
        for file in parse_diff(task.whole_diff)
        for line in patch_lines(file.patch)
        if line.kind == "+"
    ]
    found: dict[str, Location] = {}
    for path, line in added:
        for pattern, remark in patterns.items():
            if re.search(pattern, line.text):
                found.setdefault(remark, Location(file=path, lines=str(line.new)))
    return found


def early(task: Task) -> list[Finding]:
    """Raises a problem as soon as its line exists, comments on it once, and says when it is gone."""
    found, said = _search(task, _PATTERNS), {finding.title: finding for finding in task.earlier_findings}
    findings = []
    for remark, place in found.items():
        before = said.get(remark)
        state = State.NEW if not before else State.REOPENED if before.state == State.RESOLVED else State.OPEN
        findings.append(Finding(title=remark, location=place, state=state))
    gone = (before for remark, before in said.items() if remark not in found and before.state != State.RESOLVED)
    return findings + [Finding(title=before.title, location=before.location, state=State.RESOLVED) for before in gone]


def nagging(task: Task) -> list[Finding]:
    """Posts all its earlier comments again, fixed or not, and each round brings up points that it had held back."""
    said = {finding.title: finding.location for finding in task.earlier_findings}
    fresh = [(remark, place) for remark, place in _search(task, _PATTERNS | _NITS).items() if remark not in said]
    points = [*said.items(), *fresh[:NEW_POINTS_A_ROUND]]
    return [Finding(title=remark, location=place, state=State.NEW) for remark, place in points]
