"""The languages that datasets are built for. A new one is one more entry in LANGUAGES."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from mcr.errors import McrError, unknown


@dataclass(frozen=True)
class Language:
    github_name: str
    suffixes: tuple[str, ...]
    aliases: tuple[str, ...] = ()


LANGUAGES = {
    "py": Language("Python", (".py", ".pyi", ".pyw")),
    "java": Language("Java", (".java",)),
    "js": Language("JavaScript", (".js", ".jsx", ".mjs", ".cjs")),
    "ts": Language("TypeScript", (".ts", ".tsx", ".mts", ".cts")),
    "csharp": Language("C#", (".cs",), ("cs", "c-sharp", "c_sharp")),
}

_BY_SUFFIX = {suffix: code for code, language in LANGUAGES.items() for suffix in language.suffixes}
_BY_NAME = {
    name.lower(): code for code, language in LANGUAGES.items() for name in (language.github_name, *language.aliases)
}


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix.lower())


def language_code(name: str, otherwise: str = "unknown") -> str:
    """The code for a name as typed. Imports bring other languages, which get a code that is safe as a file name."""
    typed = unicodedata.normalize("NFKC", name).strip().lower()
    code = re.sub(r"[^a-z0-9]+", "-", typed.replace("+", "p")).strip("-") or otherwise
    return _BY_NAME.get(typed) or _BY_NAME.get(code) or code


def check_languages(given: Iterable[str], further: Iterable[str] = ()) -> None:
    """Refuse a code that is neither built for nor among `further`."""
    codes = {*LANGUAGES, *further}
    for code in given:
        if code not in codes:
            names = (LANGUAGES[each].github_name if each in LANGUAGES else each for each in sorted(codes))
            raise McrError(unknown("language", code, names))
