"""Which files are a project's own source, as against its tests, docs, data and generated or vendored code."""

import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import PurePosixPath

from mcr.changes.languages import LANGUAGES, language_of
from mcr.sources.mining.changes import FileChange, file_changes
from mcr.sources.mining.history import History

_FURTHER_LANGUAGES = {
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .hh .hpp",
    "go": ".go",
    "kotlin": ".kt",
    "php": ".php",
    "ruby": ".rb",
    "rust": ".rs",
    "scala": ".scala",
    "shell": ".sh .bash",
    "swift": ".swift",
}
_FURTHER = {suffix: code for code, suffixes in _FURTHER_LANGUAGES.items() for suffix in suffixes.split()}
SOURCE_SUFFIXES = (*_FURTHER, *(suffix for language in LANGUAGES.values() for suffix in language.suffixes))

_NOT_CODE = re.compile(
    r"\.(md|mdx|markdown|rst|txt|adoc|rdoc|pod|tex|org|\d+|html?|css|scss|less|svg|po|pot|resx|strings|ipynb|csv|tsv|"
    r"json[l5c]?|ya?ml|toml|ini|cfg|conf|properties|xml|plist|lock|sum|mod|map|snap|log|patch|diff|in|ac|am|m4|mk|cmake|"
    r"gradle|kts|bazel|bzl|sln|\w+proj|props|targets|gemspec|def|example|sample|dist)",
    re.IGNORECASE,
)
_SKIPPED_FOLDER = re.compile(
    r"(^|/)(\.[^/]+|([^/]*[._-])?(unit)?tests?|test(data|suite)|__\w+__|e2e|_?vendor(ed)?|third[_-]?party|"
    r"node_modules|generated)/|"
    # Below a source root these are ordinary names, as in src/main/java/com/example.
    r"^((?!(src|lib|app|com|org)/)[^/]+/)*"
    r"(testing|specs?|fixtures?|bench(marks?)?|docs?|documentation|examples?|samples?|demos?|deps|dist)/",
    re.IGNORECASE,
)
_SKIPPED_NAME = re.compile(
    r"(^|/)(tests?[_.-]|conftest\.|setup\.py|README|CHANGE(S|LOG))[^/]*$|([._-](tests?|spec)|[a-z0-9](Tests?|IT))\.\w+$|"
    r"([._-](min|bundle|pb|pb2|pb2_grpc|g|gen|generated)|\.[Dd]esigner)\.\w+$"
)
_GENERATED = re.compile(
    r"^[ \t]*[#/*;\"<-].{0,80}?(@generated|do not edit|<auto-?generated|(auto-?|automatically )generated (by|from)|"
    r"(code|file)( is| was)? (auto-?|automatically )?generated)|^[#/* ]+(auto-?)?generated (by|from|file|code)|"
    r"\Aversion https://git-lfs\.github\.com/spec/",
    re.IGNORECASE | re.MULTILINE,
)
_HEADER_CHARACTERS = 1500
_BATCH = 100
_LINGUIST = ("linguist-generated", "linguist-vendored", "linguist-documentation")


class Sources:
    def __init__(self, history: History, skipped: Sequence[str]) -> None:
        self._history = history
        history.git("read-tree", history.head)  # for its .gitattributes files
        self._globs = [glob.replace("\\", "/").removeprefix("./").replace("**/", "*") for glob in skipped]
        self._by_path: dict[str, bool] = {}

    def read(self, shas: Iterable[str], *options: str) -> Iterator[tuple[str, str, list[FileChange]]]:
        """Each commit with its whole diff, and its changes to source."""
        diffs = self._history.diffs(shas, "--full-index", *options)
        while batch := [(sha, diff, file_changes(diff)) for sha, diff in islice(diffs, _BATCH)]:
            self._classify(change for _, _, changes in batch for change in changes if change.patch)
            for sha, diff, changes in batch:
                yield sha, diff, [change for change in changes if change.patch and self._by_path[change.path]]

    def _classify(self, changes: Iterable[FileChange]) -> None:
        """A path is judged once, by its name, its attributes and the header of the first version met."""
        blobs = {}
        for change in changes:
            if change.path not in self._by_path:
                self._by_path[change.path] = self._named_like_source(change.path)
                if self._by_path[change.path]:
                    blobs[change.path] = (change.after if change.after.path else change.before[0]).blob
        if blobs:
            declared, headers = self._declared(blobs), self._headers(filter(None, blobs.values()))
            for path, blob in blobs.items():
                self._by_path[path] = not (path in declared or _GENERATED.search(headers.get(blob or "", "")))

    def _declared(self, paths: Iterable[str]) -> set[str]:
        """Those that the project tells GitHub are not its own code."""
        request = "".join(f"{path}\0" for path in paths)
        fields = self._history.git("check-attr", "--cached", "--stdin", "-z", *_LINGUIST, input=request).split("\0")
        return {path for path, value in zip(fields[:-1:3], fields[2::3], strict=True) if value in ("set", "true")}

    def _headers(self, blobs: Iterable[str]) -> dict[str, str]:
        boundary, request = uuid.uuid4().hex, "".join(f"{blob}\n" for blob in blobs)
        output = self._history.git("cat-file", f"--batch={boundary} %(objectname) ", input=request)
        return dict(part[:_HEADER_CHARACTERS].split(" \n", 1) for part in output.split(f"{boundary} ")[1:])

    def _named_like_source(self, path: str) -> bool:
        suffix = PurePosixPath(path).suffix
        if not suffix[1:].isalnum() or _NOT_CODE.fullmatch(suffix):
            return False
        return not (_SKIPPED_FOLDER.search(path) or _SKIPPED_NAME.search(path) or self._listed(path))

    def _listed(self, path: str) -> bool:
        """As in .gitignore, a glob with no slash matches at any depth, and a folder covers what it holds."""
        globs = (f"/{glob.strip('/')}" if "/" in glob.rstrip("/") else f"*/{glob.strip('/')}" for glob in self._globs)
        return any(fnmatchcase(f"/{path}/", f"{glob}/*") for glob in globs)


def main_language(changes: Iterable[FileChange]) -> str:
    lines: Counter[str] = Counter()
    for change in changes:
        further = _FURTHER.get(PurePosixPath(change.path).suffix.lower(), "other")
        lines[language_of(change.path) or further] += change.size
    return max(lines, key=lambda code: (code != "other", lines[code]), default="other")
