"""Findings from a SARIF 2.1.0 log."""

import re
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import ConfigDict, Field, PositiveInt, TypeAdapter, model_validator
from pydantic.alias_generators import to_camel

from mcr.evaluation.runs.responses import Confidence, Label, Lenient
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import Location

_NO_PROBLEM = {"pass", "notApplicable", "informational"}
_BASELINE_STATES = {"new": State.NEW, "unchanged": State.OPEN, "updated": State.OPEN, "absent": State.RESOLVED}
_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:/")
_CONFIDENCE = TypeAdapter[float | None](Confidence)
_CONFIDENCE_TAG = re.compile(r"(\w+) CONFIDENCE$")  # Semgrep gives its confidence in such a tag.
_PLACEHOLDER = re.compile(r"\{(\d{1,4})\}|([{}])\2")


class _SarifObject(Record):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Tools write null for what they leave out."""
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class _SarifMessage(_SarifObject):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        """Some tools still write a message as a bare string, as SARIF 1 did."""
        return {"text": given} if isinstance(given, str) else given


class _Properties(_SarifObject):
    """SARIF leaves these to each tool."""

    confidence: Confidence = None
    precision: Confidence = None  # This is CodeQL's and Semgrep's word for confidence.
    issue_confidence: Confidence = Field(None, validation_alias="issue_confidence")  # This is Bandit's word for it.
    tags: Annotated[tuple[str, ...] | None, Lenient] = None

    def stated_confidence(self) -> float | None:
        tagged = (
            _CONFIDENCE.validate_python(found[1]) for found in map(_CONFIDENCE_TAG.match, self.tags or ()) if found
        )
        stated = (self.confidence, self.issue_confidence, *tagged, self.precision)
        return next((each for each in stated if each is not None), None)


class _Configuration(_SarifObject):
    level: Label = None


class _SarifRule(_SarifObject):
    default_configuration: _Configuration = _Configuration()
    properties: Annotated[_Properties | None, Lenient] = None
    id: str | None = None
    guid: str | None = None
    short_description: _SarifMessage = _SarifMessage()
    message_strings: dict[str, _SarifMessage] = {}


class _Component(_SarifObject):
    guid: str | None = None
    rules: tuple[_SarifRule, ...] = ()
    global_message_strings: dict[str, _SarifMessage] = {}


class _Reference(_SarifObject):
    id: str | None = None
    guid: str | None = None
    index: int = -1


class _RuleReference(_Reference):
    tool_component: _Reference = _Reference()  # This names an extension, or else the driver.


class _Tool(_SarifObject):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()

    def component(self, wanted: _Reference) -> _Component:
        if 0 <= wanted.index < len(self.extensions):
            return self.extensions[wanted.index]
        return next((each for each in self.extensions if wanted.guid and each.guid == wanted.guid), self.driver)


class _SarifFile(_SarifObject):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class _Artifact(_SarifObject):
    location: _SarifFile = _SarifFile()


class _Region(_SarifObject):
    start_line: Annotated[PositiveInt | None, Lenient] = None
    end_line: Annotated[PositiveInt | None, Lenient] = None
    end_column: Annotated[PositiveInt | None, Lenient] = None

    @property
    def last_line(self) -> int | None:
        """A region stops before its end column, so one that ends in column 1 holds nothing of that line."""
        if self.end_column == 1 and self.start_line and self.end_line and self.end_line > self.start_line:
            return self.end_line - 1
        return self.end_line


class _PhysicalLocation(_SarifObject):
    artifact_location: _SarifFile = _SarifFile()
    region: _Region = _Region()


class _SarifLocation(_SarifObject):
    physical_location: _PhysicalLocation | None = None


class _Suppression(_SarifObject):
    status: str = "accepted"


class _Result(_SarifObject):
    message: _SarifMessage = _SarifMessage()
    kind: str = "fail"
    level: Label = None
    properties: Annotated[_Properties | None, Lenient] = None
    rule_id: str | None = None
    rule_index: int = -1
    rule: _RuleReference = _RuleReference()
    locations: Annotated[tuple[_SarifLocation, ...] | None, Lenient] = None
    suppressions: tuple[_Suppression, ...] = ()
    baseline_state: str | None = None

    @property
    def is_problem(self) -> bool:
        statuses = {suppression.status for suppression in self.suppressions}
        return self.kind not in _NO_PROBLEM and statuses != {"accepted"}


class _Notification(_SarifObject):
    level: str = "warning"


class _Invocation(_SarifObject):
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()

    @property
    def met_error(self) -> bool:
        notifications = self.tool_execution_notifications + self.tool_configuration_notifications
        return not self.execution_successful or any(each.level == "error" for each in notifications)


class _SarifRun(_SarifObject):
    tool: _Tool = _Tool()
    results: tuple[_Result, ...] = ()
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_Artifact, ...] = ()
    original_uri_base_ids: dict[str, _SarifFile] = {}

    def finding(self, result: _Result) -> Finding:
        component, rule = self._rule(result)
        text = _text(result.message, rule, component)
        rule_id = result.rule_id or result.rule.id or rule.id
        confidences = (each.stated_confidence() for each in (result.properties, rule.properties) if each)
        return Finding(
            title=": ".join(filter(None, [rule_id, text.partition("\n")[0]])),
            description=text,
            state=_BASELINE_STATES.get(result.baseline_state or ""),
            location=self._location(result),
            rule=rule_id,
            # SARIF's default level is "warning".
            severity=result.level or rule.default_configuration.level or "warning",
            confidence=next((each for each in confidences if each is not None), None),
        )

    def _rule(self, result: _Result) -> tuple[_Component, _SarifRule]:
        component, index = self.tool.component(result.rule.tool_component), max(result.rule_index, result.rule.index)
        if 0 <= index < len(component.rules):
            return component, component.rules[index]
        wanted = result.rule_id or result.rule.id or ""
        # The rule R1/md5 is a case of R1.
        for name in filter(None, [result.rule.guid, wanted, wanted.rpartition("/")[0]]):
            if rule := next((each for each in component.rules if name in (each.guid, each.id)), None):
                return component, rule
        return component, _SarifRule()

    def _location(self, result: _Result) -> Location | None:
        place = next((each.physical_location for each in result.locations or () if each.physical_location), None)
        if place is None:
            return None
        file, region = place.artifact_location, place.region
        if not file.uri and 0 <= file.index < len(self.artifacts):
            file = self.artifacts[file.index].location
        return Location.at(self._path(file), region.start_line, region.last_line)

    def _path(self, file: _SarifFile) -> str | None:
        uri, bases = file.uri, dict(self.original_uri_base_ids)
        # Each base is popped, so that a cycle ends.
        while uri and not _ABSOLUTE.match(uri) and (file := bases.pop(file.uri_base_id or "", _SarifFile())).uri:
            uri = f"{file.uri.removesuffix('/')}/{uri.removeprefix('./')}"
        return uri and unquote(urlsplit(uri).path if uri.startswith("file:") else uri)


def _text(message: _SarifMessage, rule: _SarifRule, component: _Component) -> str:
    stored = (component.global_message_strings | rule.message_strings).get(message.id or "", _SarifMessage())
    text = message.text or message.markdown or stored.text or rule.short_description.text or ""
    if not (message.arguments or message.id):
        return text  # Linters quote code without doubling its braces.
    values = dict(enumerate(message.arguments))
    return _PLACEHOLDER.sub(lambda found: found[2] or values.get(int(found[1]), found[0]), text)


class SarifLog(_SarifObject):
    runs: tuple[_SarifRun, ...] | None = None  # This is None where the tool failed to list its runs.

    @property
    def met_error(self) -> bool:
        """One file that cannot be parsed is enough for a tool to say so, and its other results are still good."""
        return self.runs is None or any(each.met_error for run in self.runs for each in run.invocations)

    def findings(self) -> list[Finding]:
        """Paths are as the tool gave them."""
        return [run.finding(result) for run in self.runs or () for result in run.results if result.is_problem]


def check_version(written: dict[str, Any]) -> str | None:
    """Why the log cannot be read, if it is of an earlier SARIF, whose results are laid out differently."""
    version = re.match(r"[\d.]{1,12}", str(written.get("version") or "2.1"))
    if version and not version[0].startswith("2.1"):
        return f"$RB_OUT is SARIF {version[0]}, and only 2.1.0 is read; ask the tool for that version"
    return None
