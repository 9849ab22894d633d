"""One template for each model call. Stable text comes first, so that providers can cache it."""

import hashlib
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template, meta
from jinja2.sandbox import SandboxedEnvironment

_FOLDER = Path(__file__).parent
_DELIMITER = re.compile(r"<(?=\s*/?\s*untrusted\b)", re.IGNORECASE)


def _defuse(value: object) -> str:
    """No value can open or close the `<untrusted>` blocks that templates put PR text and model output in."""
    return _DELIMITER.sub("&lt;", "" if value is None else str(value))


def _environment(kind: type[Environment]) -> Environment:
    return kind(
        loader=FileSystemLoader(_FOLDER),
        undefined=StrictUndefined,
        finalize=_defuse,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


_TEMPLATES = _environment(Environment)


@cache
def compile_template(source: str) -> Template:
    """A user's own template, which may have come from elsewhere and so runs in Jinja's sandbox."""
    return _environment(SandboxedEnvironment).from_string(source)


def render(name: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.j2").render(values)


@cache
def template_hash(name: str) -> str:
    """Covers the templates that it includes."""
    source = (_FOLDER / f"{name}.j2").read_text(encoding="utf-8")
    included = [part for part in meta.find_referenced_templates(_TEMPLATES.parse(source)) if part]
    parts = [source, *(template_hash(part.removesuffix(".j2")) for part in included)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
