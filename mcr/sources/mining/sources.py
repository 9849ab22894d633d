"""Which files are a project's own source, as against its tests, docs, data and generated or vendored code."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from mcr.changes.file_kinds import main_language, may_be_own_code, path_matcher, says_it_is_generated
from mcr.changes.languages import NO_LANGUAGE
from mcr.sources.mining.changes import FileChange, file_changes
from mcr.sources.mining.history import GitHistory

_SKIPPED_FOLDER = re.compile(
    r"(^|/)(\.[^/]+|([^/]*[._-])?(unit)?tests?|test(data|suite)|__\w+__|e2e)/|"
    # Below a source root these are ordinary names, as in src/main/java/com/example.
    r"^((?!(src|lib|app|com|org)/)[^/]+/)*"
    r"(testing|specs?|fixtures?|bench(marks?)?|docs?|documentation|examples?|samples?|demos?|deps|dist)/",
    re.IGNORECASE,
)
_SKIPPED_NAME = re.compile(
    r"(^|/)(tests?[_.-]|conftest\.|setup\.py|go\.(mod|work)|README|CHANGE(S|LOG))[^/]*$|([._-](tests?|spec)|[a-z0-9](Tests?|IT))\.\w+$"
)
_BATCH = 100
_LINGUIST = ("linguist-generated", "linguist-vendored", "linguist-documentation")


class Sources:
    def __init__(self, history: GitHistory, skipped: Sequence[str]) -> None:
        self._history = history
        history.git("read-tree", history.head)  # The tree is read for its .gitattributes files.
        self._is_listed = path_matcher(glob.replace("\\", "/").removeprefix("./") for glob in skipped)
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
            declared, texts = self._declared(blobs), self._history.texts(blobs.values())
            for path, blob in blobs.items():
                self._by_path[path] = not (path in declared or says_it_is_generated(texts.get(blob, "")))

    def _declared(self, paths: Iterable[str]) -> set[str]:
        """Returns the paths that the project tells GitHub are not its own code."""
        request = "".join(f"{path}\0" for path in paths)
        fields = self._history.git("check-attr", "--cached", "--stdin", "-z", *_LINGUIST, input=request).split("\0")
        return {path for path, value in zip(fields[:-1:3], fields[2::3], strict=True) if value in ("set", "true")}

    def _named_like_source(self, path: str) -> bool:
        is_skipped = _SKIPPED_FOLDER.search(path) or _SKIPPED_NAME.search(path) or self._is_listed(path)
        return may_be_own_code(path) and not is_skipped


def language_of_commit(changes: Iterable[FileChange]) -> str:
    return main_language((change.path, change.size) for change in changes) or NO_LANGUAGE
