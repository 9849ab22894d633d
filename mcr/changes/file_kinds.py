"""Which files are code that a project's people wrote, and so which language a change is in."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from identify.extensions import EXTENSIONS
from pathspec import GitIgnoreSpec

from mcr.changes.diffs import patch_lines
from mcr.changes.languages import LANGUAGES, SHARED_HEADER, language_of, related_languages
from mcr.records.pulls import FileDiff

HEADER_CHARACTERS = 1500
_HEADER_LINES = 40
_GENERATED_HEADER = re.compile(
    r"^[ \t]*[#/*;\"<-].{0,80}?(@generated|do not edit|<auto-?generated|(auto-?|automatically )generated (by|from)|"
    r"(code|file)( is| was)? (auto-?|automatically )?generated)|^[#/* ]+(auto-?)?generated (by|from|file|code)|"
    r"\Aversion https://git-lfs\.github\.com/spec/",
    re.IGNORECASE | re.MULTILINE,
)


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """The patterns are read as the lines of a .gitignore file are."""
    return GitIgnoreSpec.from_lines(patterns, backend="simple").match_file


_VENDORED = "vendor/ _vendor/ vendored/ third_party/ third-party/ thirdparty/ node_modules/ pods/ .yarn/ .pnp.*"
_GENERATED = (
    "generated/ __generated__/ **/dist/**/*.js **/dist/**/*.[cm]js **/dist/**/*.d.ts *[._-]min.js *[._-]min.[cm]js "
    "*.bundle.js *[._]pb.* *_pb2.* *_pb2_grpc.* *.g.* *[._]gen.go *.gen.* *[._-]generated.* zz_generated* "
    "*.designer.* *.freezed.dart **/db/schema.rb gradlew.bat mvnw.cmd"
)
_BUILD_SETTINGS = "*.gradle *.gradle.kts *.sbt *.gemspec *.gyp *.gypi *.edn *.tfvars *.psd1 *.lock.hcl"
_is_not_own_code = path_matcher(f"{_VENDORED} {_GENERATED} {_BUILD_SETTINGS}".split())


def is_own_code(path: str) -> bool:
    """Says, by the path alone, whether a file is in a programming language and is not vendored, generated or a
    build's settings.
    """
    return language_of(path) is not None and not _is_not_own_code(path.lower())


def may_be_own_code(path: str) -> bool:
    """Works like `is_own_code`, but allows that an unlisted type of file may be in a language that we do not know."""
    is_unlisted = (extension := PurePosixPath(path).suffix[1:].lower()).isalpha() and extension not in EXTENSIONS
    return (is_unlisted or language_of(path) is not None) and not _is_not_own_code(path.lower())


def says_it_is_generated(text: str) -> bool:
    return bool(_GENERATED_HEADER.search(text[:HEADER_CHARACTERS]))


def main_language(sizes: Iterable[tuple[str, int]]) -> str | None:
    """The programming language with most lines, given each path with its number of changed lines."""
    lines: Counter[str] = Counter()
    in_headers = 0
    for path, size in sizes:
        if size and is_own_code(path) and (code := language_of(path)):
            if path.lower().endswith(SHARED_HEADER):
                in_headers += size
            else:
                lines[code] += size
    if in_headers:
        lines[max(related_languages("c"), key=lines.__getitem__)] += in_headers
    present = [code for code in LANGUAGES if lines[code]]
    return max(present, key=lambda code: (not LANGUAGES[code].often_data, lines[code]), default=None)


def language_of_diff(files: Iterable[FileDiff]) -> str | None:
    written = (file for file in files if is_own_code(file.path) and not says_it_is_generated(_header(file)))
    return main_language((file.path, file.additions + file.deletions) for file in written)


def _header(file: FileDiff) -> str:
    """What the patch shows of the comments at the top of the file."""
    lines = patch_lines((file.patch or "")[: 2 * HEADER_CHARACTERS])
    shown = (line for line in lines if line.kind != "-" or file.status == "removed")
    return "\n".join(line.text for line in shown if line.new <= _HEADER_LINES and not line.text[:2].isspace())
