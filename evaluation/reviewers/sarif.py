"""Findings from a SARIF 2.1.0 log."""

import re
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import ConfigDict, PositiveInt, model_validator
from pydantic.alias_generators import to_camel

from mcr.evaluation.runs.responses import Lenient
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import Location

_NO_PROBLEM = {"pass", "notApplicable", "informational"}
_BASELINE_STATES = {"new": State.NEW, "unchanged": State.OPEN, "updated": State.OPEN, "absent": State.RESOLVED}
_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:/")
_PLACEHOLDER = re.compile(r"\{(\d{1,4})\}|([{}])\2")


class _Part(Record):
    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Tools write null for what they leave out."""
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class _Message(_Part):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()


class _Rule(_Part):
    id: str | None = None
    guid: str | None = None
    short_description: _Message = _Message()
    message_strings: dict[str, _Message] = {}


class _Component(_Part):
    guid: str | None = None
    rules: tuple[_Rule, ...] = ()
    global_message_strings: dict[str, _Message] = {}


class _Reference(_Part):
    id: str | None = None
    guid: str | None = None
    index: int = -1


class _RuleReference(_Reference):
    tool_component: _Reference = _Reference()  # an extension, or else the driver


class _Tool(_Part):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()

    def component(self, wanted: _Reference) -> _Component:
        if 0 <= wanted.index < len(self.extensions):
            return self.extensions[wanted.index]
        return next((each for each in self.extensions if wanted.guid and each.guid == wanted.guid), self.driver)


class _File(_Part):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class _Artifact(_Part):
    location: _File = _File()


class _Region(_Part):
    start_line: Annotated[PositiveInt | None, Lenient] = None
    end_line: Annotated[PositiveInt | None, Lenient] = None
    end_column: Annotated[PositiveInt | None, Lenient] = None

    @property
    def last_line(self) -> int | None:
        """A region stops before its end column, so one that ends in column 1 holds nothing of that line."""
        if self.end_column == 1 and self.start_line and self.end_line and self.end_line > self.start_line:
            return self.end_line - 1
        return self.end_line


class _Place(_Part):
    artifact_location: _File = _File()
    region: _Region = _Region()


class _Location(_Part):
    physical_location: _Place | None = None


class _Suppression(_Part):
    status: str = "accepted"


class _Result(_Part):
    message: _Message
    kind: str = "fail"
    rule_id: str | None = None
    rule_index: int = -1
    rule: _RuleReference = _RuleReference()
    locations: Annotated[tuple[_Location, ...] | None, Lenient] = None
    suppressions: tuple[_Suppression, ...] = ()
    baseline_state: str | None = None

    @property
    def is_problem(self) -> bool:
        statuses = {suppression.status for suppression in self.suppressions}
        return self.kind not in _NO_PROBLEM and statuses != {"accepted"}


class _Notification(_Part):
    level: str = "warning"


class _Invocation(_Part):
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()

    @property
    def met_error(self) -> bool:
        notifications = self.tool_execution_notifications + self.tool_configuration_notifications
        return any(each.level == "error" for each in notifications)


class _Run(_Part):
    tool: _Tool = _Tool()
    results: tuple[_Result, ...] | None = None  # None where the tool failed to start; empty where it found nothing
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_Artifact, ...] = ()
    original_uri_base_ids: dict[str, _File] = {}

    @property
    def has_failed(self) -> bool:
        if self.results is None or not all(each.execution_successful for each in self.invocations):
            return True
        # To SARIF any error fails the run, but one file that cannot be parsed should not cost all the other results.
        return not self.results and any(each.met_error for each in self.invocations)

    def finding(self, result: _Result) -> Finding:
        component, rule = self._rule(result)
        text = _text(result.message, rule, component)
        title = ": ".join(filter(None, [result.rule_id or result.rule.id or rule.id, text.partition("\n")[0]]))
        state = _BASELINE_STATES.get(result.baseline_state or "")
        return Finding(title=title, description=text, state=state, location=self._location(result))

    def _rule(self, result: _Result) -> tuple[_Component, _Rule]:
        component, index = self.tool.component(result.rule.tool_component), max(result.rule_index, result.rule.index)
        if 0 <= index < len(component.rules):
            return component, component.rules[index]
        wanted = result.rule_id or result.rule.id or ""
        for name in filter(None, [result.rule.guid, wanted, wanted.rpartition("/")[0]]):  # R1/md5 is a case of R1
            if rule := next((each for each in component.rules if name in (each.guid, each.id)), None):
                return component, rule
        return component, _Rule()

    def _location(self, result: _Result) -> Location | None:
        place = next((each.physical_location for each in result.locations or () if each.physical_location), None)
        if place is None:
            return None
        file, region = place.artifact_location, place.region
        if not file.uri and 0 <= file.index < len(self.artifacts):
            file = self.artifacts[file.index].location
        return Location.at(self._path(file), region.start_line, region.last_line)

    def _path(self, file: _File) -> str | None:
        uri, bases = file.uri, dict(self.original_uri_base_ids)
        # Each base is popped, so that a cycle ends.
        while uri and not _ABSOLUTE.match(uri) and (file := bases.pop(file.uri_base_id or "", _File())).uri:
            uri = f"{file.uri.removesuffix('/')}/{uri.removeprefix('./')}"
        return uri and unquote(urlsplit(uri).path if uri.startswith("file:") else uri)


def _text(message: _Message, rule: _Rule, component: _Component) -> str:
    stored = (component.global_message_strings | rule.message_strings).get(message.id or "", _Message())
    text = message.text or message.markdown or stored.text or rule.short_description.text or ""
    if not (message.arguments or message.id):
        return text  # linters quote code without doubling its braces
    values = dict(enumerate(message.arguments))
    return _PLACEHOLDER.sub(lambda found: found[2] or values.get(int(found[1]), found[0]), text)


class SarifLog(_Part):
    runs: tuple[_Run, ...] | None = None  # None where the tool failed to list them

    def findings(self) -> list[Finding]:
        """Paths are as the tool gave them. Raises ValueError where the log says that the tool failed."""
        if self.runs is None or any(run.has_failed for run in self.runs):
            raise ValueError("the SARIF log says that the tool did not finish")
        return [run.finding(result) for run in self.runs for result in run.results or () if result.is_problem]
