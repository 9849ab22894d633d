"""Converts between settings and a run's parameters, which Prefect stores and shows."""

import re
import tomllib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mcr.errors import McrError
from mcr.settings import Settings
from mcr.settings.loading import load_settings, unapproved_settings
from mcr.storage.masking import concealed

if TYPE_CHECKING:
    from prefect.utilities.callables import ParameterSchema

CREDENTIAL_ADVICE = (
    "Prefect would store this password or token. Leave it out here, and set it in an environment variable where the "
    "runs start, such as MCR_CLONE_URL for clone_url."
)

_LOGIN_IN_A_URL = r"://[^/\s]+:[^/\s]*@|://[^/\s]{20,}@"
_API_KEY_IN_A_COMMAND = r"""command[^\n]*(KEY|TOKEN|SECRET|PASSWORD)=["']?[\w-]"""
_CREDENTIAL = f"{_LOGIN_IN_A_URL}|{_API_KEY_IN_A_COMMAND}"
_COMMAND_SETTINGS = ("reviewer", "fixer", "command_wrapper", "sandbox_command")
_SETTING_OF = {"workspace": "dir", "saved_pulls": "from", "path": "mine"}
_PARAMETER_OF = {setting: parameter for parameter, setting in _SETTING_OF.items()}


def flow_parameters(settings: Settings, fields: Iterable[str]) -> dict[str, Any]:
    """Only the flags are passed.

    A run reads mcr.toml and the environment itself, so nothing in them reaches Prefect.
    """
    without_flags = unapproved_settings(settings.dir, settings.config)
    flags = {name for name, value in settings if value != getattr(without_flags, name) or (name == "config" and value)}
    flags |= settings.model_fields_set - without_flags.model_fields_set  # A stage may ask whether one was given.
    options = {name.rstrip("_"): value for name, value in settings.model_dump(mode="json", include=flags).items()}
    options = with_commands_concealed(options)
    for name, value in options.items():
        if holds_credential(value):
            flag = f"--{name.replace('_', '-')}"
            raise McrError(f"{flag} holds a password or token, which Prefect would store; set MCR_{name.upper()}")
    options["dir"] = str(settings.dir.resolve())
    named = {field: options.pop(name) for field in fields if (name := _SETTING_OF.get(field, field)) in options}
    return named | ({"options": options} if options else {})


def settings_from(parameters: dict[str, Any]) -> Settings:
    """A field left empty leaves the setting to the environment and mcr.toml."""
    given = {name: value for name, value in parameters.items() if value not in (None, "", [])}
    options = given.pop("options", {})
    try:
        options = tomllib.loads(options) if isinstance(options, str) else options
    except tomllib.TOMLDecodeError as error:
        raise McrError(f"options: {error}. Write it as in mcr.toml, such as repeats = 2") from None
    return load_settings(**options | {_SETTING_OF.get(name, name): value for name, value in given.items()})


def with_commands_concealed(parameters: dict[str, Any]) -> dict[str, Any]:
    """An API key in a command is masked. This process and its children can still run the real command."""

    def conceal(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return with_commands_concealed(value)
        if isinstance(value, list | tuple):
            return [conceal(name, each) for each in value]
        return concealed(value) if name in _COMMAND_SETTINGS and isinstance(value, str) else value

    return {name: conceal(name, value) for name, value in parameters.items()}


def holds_credential(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(holds_credential, value.values() if isinstance(value, dict) else value))
    return bool(re.search(_CREDENTIAL, str(value)))


def shape_form(schema: "ParameterSchema") -> None:
    """Give each field a plain input, and a rule by which any server refuses a credential before it stores it."""
    credential = {"$ref": "#/definitions/credential"}
    rule = {
        "anyOf": [
            {"type": "string", "pattern": _CREDENTIAL},
            {"type": "array", "contains": credential},
            {"type": "object", "not": {"additionalProperties": {"not": credential}}},
        ]
    }
    schema.definitions = schema.definitions | {"credential": rule}  # Prefect sends only what was assigned.
    for field in schema.properties.values():
        if "anyOf" in field:  # The form would hide the input behind a tab named None.
            types = [each for each in field.pop("anyOf") if each["type"] != "null"]
            field.update(types[0] if len(types) == 1 else {"anyOf": [*types, {"type": "null"}]})
            del field["default"]
        field["not"] = {"$comment": CREDENTIAL_ADVICE, **credential}  # Any server quotes this in its refusal.


def in_form_words(message: str) -> str:
    """Someone in the UI has fields and mcr.toml, not flags: `--max-cost` is `max_cost` to them."""

    def reword(flag: re.Match[str]) -> str:
        name = (flag[1] or "").replace("-", "_")
        return _PARAMETER_OF.get(name, name) if {name, f"{name}_"} & Settings.model_fields.keys() else flag[0]

    return re.sub(r"`mcr [^`]*`|(?<![\w-])--([a-z][a-z-]*)", reword, message)  # A quoted command keeps its flags.
