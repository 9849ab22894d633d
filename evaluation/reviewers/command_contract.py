"""ReviewBench's agent contract: the files and variables that a command gets, and the file that it gives back."""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field, ValidationError
from pydantic_core import from_json

from mcr.changes.diffs import files_by_path, format_diff, parse_diff, patch_lines
from mcr.errors import McrError
from mcr.evaluation.reviewers.sarif import SarifLog, check_version
from mcr.evaluation.runs.responses import Confidence, Label, Lenient, ReportedDefect
from mcr.records.base import FORMAT_VERSION, Record
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Usage
from mcr.records.tasks import Location, Task
from mcr.storage.files import explain, read_text
from mcr.storage.masking import masked_output

_NO_COMMIT = "0" * 40
_FENCED = re.compile(r"\A```\w*\s(.*)```\Z", re.DOTALL)  # A model often puts its reply in a code fence.
_ELSEWHERE = re.compile(r"^/|\\|^[A-Za-z]:/")  # This finds a path in the tool's own container, or on Windows.
_CONTRACT_CHECKOUT = "/work/repo"  # ReviewBench's containers have the checkout here.


class _PrintedFinding(Record):
    message: str = Field(validation_alias=AliasChoices("message", "description"))
    title: Annotated[str | None, Lenient] = None
    file: Annotated[str | None, Lenient] = None
    start_line: Annotated[Annotated[int, Field(gt=0)] | None, Lenient] = None
    end_line: Annotated[Annotated[int, Field(gt=0)] | None, Lenient] = None
    state: Annotated[State | None, Lenient] = None
    rule: Label = Field(None, validation_alias=AliasChoices("rule", "rule_id", "ruleId"))
    severity: Label = None
    confidence: Confidence = None

    def finding(self) -> Finding:
        place = Location.at(self.file, self.start_line, self.end_line) if self.file else None
        kept = self.model_dump(include={"state", "rule", "severity", "confidence"})
        return Finding(title=self.title or "", description=self.message, location=place, **kept)


class _PrintedPull(Record):
    pr_number: int | None = None
    head: str | None = None


def _possible(usage: Usage) -> Usage:
    if not all(0 <= value < math.inf for _, value in usage if value is not None):
        raise ValueError("not a usage")
    return usage


class _Output(Record):
    pr: _PrintedPull = _PrintedPull()
    findings: tuple[_PrintedFinding, ...] | None = None
    defects: tuple[ReportedDefect, ...] | None = None  # A reply to our own prompt has these in place of `findings`.
    usage: Annotated[Annotated[Usage, AfterValidator(_possible)] | None, Lenient] = None


@dataclass(frozen=True)
class TaskFolder:
    """One task in a folder of its own, laid out like the contract's /work."""

    folder: Path
    task: Task  # Where there is a checkout, the task's shas are the checkout's.
    place: Path  # The command finds the folder here.
    has_code: bool = False

    @property
    def _diff(self) -> str:
        return self.task.cumulative_diff or format_diff(parse_diff(self.task.code_diff.diff))

    @property
    def _output(self) -> Path:
        return self.folder / "out" / "findings.json"

    def write(self, agent: str, prompt: str, passed: Iterable[str]) -> dict[str, str]:
        """Write the command's files, and give its variables. `passed` names those that it gets from the user."""
        task, given, place = self.task, self.folder / "pr", self.place
        pull: dict[str, Any] = {
            "repo": f"https://github.com/{task.repo or 'unknown/unknown'}",
            "pr_number": task.pr_number or 0,
            "base": task.base_sha or _NO_COMMIT,
            "head": task.head_sha or _NO_COMMIT,
            "nwo": task.repo or "unknown/unknown",
            "title": task.pr_title or "",
            "body": task.pr_description or "",
        }
        shown = {"round", "linked_issues", "events_up_to_round", "code_diff", "history", "earlier_findings"}
        history = task.model_dump(mode="json", include=shown)
        files = {
            "RB_DIFF": ("diff.patch", self._diff),
            "RB_PR_JSON": ("pr.json", json.dumps(pull, indent=2)),
            "MCR_HISTORY_FILE": ("history.json", json.dumps({"format_version": FORMAT_VERSION} | history, indent=2)),
            "MCR_PROMPT_FILE": ("prompt.txt", prompt),
            "MCR_TASK_FILE": ("task.json", task.model_dump_json()),
        }
        for folder in (given, self.folder / "repo", self._output.parent):
            folder.mkdir(exist_ok=True)
        for name, text in files.values():
            (given / name).write_bytes(text.encode())
        variables = (
            {variable: str(place / "pr" / name) for variable, (name, _) in files.items()}
            | {f"RB_{field.upper()}": str(pull[field]) for field in ("nwo", "pr_number", "base", "head")}
            | {
                "RB_AGENT": agent,
                "RB_OUT": str(place / "out" / self._output.name),
                "RB_ATTEMPT": "1",
                "MCR_TASK_DIR": str(place),
            }
            # Git must accept the checkout under a container's account, and look for no repository above it.
            | {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": str(place / "repo")}
            | {"GIT_CEILING_DIRECTORIES": str(place)}
        )
        # Only names are written. `docker run --env-file` takes the values from its own environment, so no API key
        # reaches the disk.
        (given / "variables.txt").write_text("".join(f"{name}\n" for name in (*variables, *passed)))
        return variables | {"MCR_ENV_FILE": str(place / "pr" / "variables.txt")}

    def read_review(self, masks: Mapping[str, str], *, all_lines: bool = False, exit_status: int = 0) -> Review:
        """What the command wrote, with `masks` in the place of the values that it was passed."""
        try:
            written = self._written()
            if isinstance(written, dict) and "runs" in written and "findings" not in written:
                review = self._from_sarif(written, all_lines, exit_status)
            elif exit_status:
                raise ValueError("what it wrote may be incomplete")
            else:
                review = self._review(_Output.model_validate(written))
        except (ValueError, McrError, OSError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            reason = masked_output(f"$RB_OUT: {cause.removeprefix(f'{self._output}:1: ')}", masks)
            exited = Review.possible_outage(f"it exited with status {exit_status}")
            return exited if exit_status else Review(status="failed", reason=reason)
        return review.replace(findings=tuple(self._masked(self._relative(each), masks) for each in review.findings))

    def _written(self) -> Any:
        # A link anywhere on the way would have us read, with our rights, a file that the sandbox hides.
        if self._output.resolve() != self._output or not self._output.is_file():
            raise ValueError("it wrote no file there")
        return from_json(_FENCED.sub(r"\1", read_text(self._output, errors="replace").strip()))

    def _from_sarif(self, written: dict[str, Any], all_lines: bool, exit_status: int) -> Review:
        if problem := check_version(written):
            return Review.possible_outage(problem)
        sarif = SarifLog.model_validate(written)
        findings = [self._relative(finding) for finding in sarif.findings()]
        added = {
            path: {line.new for line in patch_lines(file.patch) if line.kind == "+"}
            for path, file in files_by_path(self._diff).items()
        }
        if not (self.has_code or any(_is_from_diff(finding, added) for finding in findings)):
            return Review(status="unscored", reason="a linter needs a checkout; give --local-repo or --clone")
        if not findings and (exit_status or sarif.met_error):
            cause = f"it exited with status {exit_status}" if exit_status else "its log says that it did not finish"
            return Review.possible_outage(cause)
        # Most linters exit with 1 when they find something, so results count whatever the status.
        notes = ("its SARIF log says that it did not finish; its results count",) if sarif.met_error else ()
        kept = (finding for finding in findings if all_lines or _is_on_change(finding, added))
        # Only a linter is taken to be free. Any other tool's cost is unknown unless it reports one.
        return Review(findings=tuple(kept), usage=Usage(cost=0), notes=notes)

    def _review(self, output: _Output) -> Review:
        expected = _PrintedPull(pr_number=self.task.pr_number or 0, head=self.task.head_sha or _NO_COMMIT)
        for field, value in output.pr:
            if value not in (None, getattr(expected, field)):
                raise ValueError(f"pr.{field} is not $RB_{field.upper()}")
        if (reported := output.defects if output.findings is None else output.findings) is None:
            raise ValueError('it holds no "findings" list')
        return Review(findings=tuple(each.finding() for each in reported), usage=output.usage)

    def _relative(self, finding: Finding) -> Finding:
        """The folder's name can be random, so left in a finding it would make equal findings differ."""
        prefix = f"{self.place / 'repo'}{os.sep}"
        if (place := finding.location) and place.file:
            path = place.file.removeprefix(prefix).removeprefix(f"{_CONTRACT_CHECKOUT}/").removeprefix("./")
            if _ELSEWHERE.search(path) and path not in (changed := files_by_path(self._diff)):
                whole = "/" + path.replace("\\", "/")
                path = max((each for each in changed if whole.endswith(f"/{each}")), key=len, default=path)
            place = place.replace(file=path)
        texts = {field: getattr(finding, field).replace(prefix, "") for field in ("title", "description")}
        return finding.replace(location=place, **texts)

    def _masked(self, finding: Finding, masks: Mapping[str, str]) -> Finding:
        texts = {name: masked_output(value, masks) for name, value in finding if type(value) is str}
        if (place := finding.location) and place.file and place.file not in files_by_path(self._diff):
            place = place.replace(file=masked_output(place.file, masks))
        if place and place.lines:
            place = place.replace(lines=masked_output(place.lines, masks))
        return finding.replace(location=place, **texts)


def _is_from_diff(finding: Finding, added: Mapping[str, set[int]]) -> bool:
    """Does it show that the tool read the diff? A linter reports a file that it cannot find at line 1, or nowhere."""
    place = finding.location
    return bool(place and place.file in added and any(end > 1 for _, end in place.spans()))


def _is_on_change(finding: Finding, added: Mapping[str, set[int]]) -> bool:
    """A finding with no place is kept, since nothing shows that it is about older code."""
    if not (place := finding.location) or not place.file:
        return True
    if place.file not in added:
        return False
    if not (spans := place.spans()) or finding.state == State.RESOLVED:  # The lines of a fixed problem are gone.
        return True
    return any(start <= line <= end for start, end in spans for line in added[place.file])
