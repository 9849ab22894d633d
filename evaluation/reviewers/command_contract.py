"""ReviewBench's agent contract: the files and variables that a command gets, and the file that it gives back."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field, ValidationError
from pydantic_core import from_json

from mcr.changes.diffs import format_diff, parse_diff
from mcr.errors import McrError
from mcr.evaluation.reviewers.sarif import SarifLog
from mcr.evaluation.runs.responses import Lenient, ReportedDefect
from mcr.records.base import FORMAT_VERSION, Record
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Usage
from mcr.records.tasks import Location, Task
from mcr.storage.files import explain, read_bytes

_NO_COMMIT = "0" * 40
_FENCED = re.compile(r"\A```\w*\s(.*)```\Z", re.DOTALL)  # as a model replies
_CONTRACT_CHECKOUT = "/work/repo"  # where ReviewBench's containers have it


class _Finding(Record):
    message: str = Field(validation_alias=AliasChoices("message", "description"))
    title: Annotated[str | None, Lenient] = None
    file: Annotated[str | None, Lenient] = None
    start_line: Annotated[Annotated[int, Field(gt=0)] | None, Lenient] = None
    end_line: Annotated[Annotated[int, Field(gt=0)] | None, Lenient] = None
    state: Annotated[State | None, Lenient] = None

    def finding(self) -> Finding:
        place = Location.at(self.file, self.start_line, self.end_line) if self.file else None
        return Finding(title=self.title or "", description=self.message, state=self.state, location=place)


class _Pull(Record):
    pr_number: int | None = None
    head: str | None = None


def _possible(usage: Usage) -> Usage:
    if not all(0 <= value < math.inf for _, value in usage if value is not None):
        raise ValueError("not a usage")
    return usage


class _Output(Record):
    pr: _Pull = _Pull()
    findings: tuple[_Finding, ...] | None = None
    defects: tuple[ReportedDefect, ...] | None = None  # in its place: a reply to our prompt
    usage: Annotated[Annotated[Usage, AfterValidator(_possible)] | None, Lenient] = None


@dataclass(frozen=True)
class TaskFolder:
    """One task in a folder of its own, laid out like the contract's /work."""

    folder: Path
    task: Task  # its shas are the checkout's, where there is one

    @property
    def checkout(self) -> Path:
        return self.folder / "repo"

    @property
    def _output(self) -> Path:
        return self.folder / "out" / "findings.json"

    def write(self, agent: str, prompt: str, passed: Iterable[str]) -> dict[str, str]:
        """Write the command's files, and give its variables. `passed` names those that it gets from the user."""
        task, given = self.task, self.folder / "pr"
        pull: dict[str, Any] = {
            "repo": f"https://github.com/{task.repo or 'unknown/unknown'}",
            "pr_number": task.pr_number or 0,
            "base": task.base_sha or _NO_COMMIT,
            "head": task.head_sha or _NO_COMMIT,
            "nwo": task.repo or "unknown/unknown",
            "title": task.pr_title or "",
            "body": task.pr_description or "",
        }
        history = task.model_dump(mode="json", include={"round", "linked_issues", "events_up_to_round", "code_diff"})
        files = {
            "RB_DIFF": ("diff.patch", task.cumulative_diff or format_diff(parse_diff(task.code_diff.diff))),
            "RB_PR_JSON": ("pr.json", json.dumps(pull, indent=2)),
            "MCR_HISTORY_FILE": ("history.json", json.dumps({"format_version": FORMAT_VERSION} | history, indent=2)),
            "MCR_PROMPT_FILE": ("prompt.txt", prompt),
        }
        for folder in (given, self.checkout, self._output.parent):
            folder.mkdir(exist_ok=True)
        for name, text in files.values():
            (given / name).write_bytes(text.encode())
        variables = (
            {variable: str(given / name) for variable, (name, _) in files.items()}
            | {f"RB_{key.upper()}": str(pull[key]) for key in ("nwo", "pr_number", "base", "head")}
            | {"RB_AGENT": agent, "RB_OUT": str(self._output), "RB_ATTEMPT": "1", "MCR_TASK_DIR": str(self.folder)}
            # Git must accept the checkout under a container's account, and look for no repository above it.
            | {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": str(self.checkout)}
            | {"GIT_CEILING_DIRECTORIES": str(self.folder)}
        )
        # Names alone: `docker run --env-file` takes the values from its own environment, so no key is written down.
        (given / "variables.txt").write_text("".join(f"{name}\n" for name in (*variables, *passed)))
        return variables | {"MCR_ENV_FILE": str(given / "variables.txt")}

    def read_review(self) -> Review:
        """What the command wrote. Raises ValueError, with the cause, if that is unusable."""
        if self._output.is_symlink() or not self._output.is_file():
            raise ValueError("it wrote no file at $RB_OUT")
        try:
            written = from_json(_FENCED.sub(r"\1", read_bytes(self._output).decode(errors="replace").strip()))
            if isinstance(written, dict) and "runs" in written and "findings" not in written:
                # Only a linter is taken to be free. Any other tool's cost is unknown unless it reports one.
                review = Review(findings=SarifLog.model_validate(written).findings(), usage=Usage(cost=0))
            else:
                review = self._review(_Output.model_validate(written))
        except ValidationError as error:
            raise ValueError(f"$RB_OUT: {explain(error)}") from None
        except (ValueError, McrError, OSError) as error:
            raise ValueError(f"$RB_OUT: {str(error).removeprefix(f'{self._output}:1: ')}") from None
        return review.replace(findings=tuple(map(self._relative, review.findings)))

    def _review(self, output: _Output) -> Review:
        expected = _Pull(pr_number=self.task.pr_number or 0, head=self.task.head_sha or _NO_COMMIT)
        for key, value in output.pr:
            if value not in (None, getattr(expected, key)):
                raise ValueError(f"pr.{key} is not $RB_{key.upper()}")
        if (reported := output.defects if output.findings is None else output.findings) is None:
            raise ValueError('it holds no "findings" list')
        return Review(findings=tuple(each.finding() for each in reported), usage=output.usage)

    def _relative(self, finding: Finding) -> Finding:
        """The folder's name is random, so left in a finding it would make equal findings differ."""
        prefix = f"{self.checkout}{os.sep}"
        if (place := finding.location) and place.file:
            path = place.file.removeprefix(prefix).removeprefix(f"{_CONTRACT_CHECKOUT}/").removeprefix("./")
            place = place.replace(file=path)
        texts = {key: getattr(finding, key).replace(prefix, "") for key in ("title", "description")}
        return finding.replace(location=place, **texts)
