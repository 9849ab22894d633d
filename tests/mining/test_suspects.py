from difflib import unified_diff

from hypothesis import given, settings
from hypothesis import strategies as st

from mcr.changes.syntax import Syntax
from mcr.sources.mining.changes import file_changes
from mcr.sources.mining.suspects import suspects_of

PIECES = [
    "    ",
    "\t",
    "if x:",
    "return",
    "y = 1",
    '"""',
    "'",
    '"',
    "#",
    "//",
    "/*",
    "*/",
    "\\",
    "@@ ",
    "-- ",
    "\r",
    "é",
]
FILES = st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=10)


@settings(max_examples=150)
@given(FILES, FILES, st.sampled_from(["a.py", "a.c", "a.sql"]))
def test_a_suspect_is_always_a_line_of_the_old_file(before, after, path):
    patch = "".join(f"{line}\n" for line in unified_diff(before, after, f"a/{path}", f"b/{path}", n=1, lineterm=""))
    texts = {"1": "\n".join(before), "2": "\n".join(after)}
    changes = file_changes(f"diff --git a/{path} b/{path}\nindex 1..2\n{patch}")
    for suspect in suspects_of(changes, lambda version: Syntax(path, texts[version.blob])):
        line = iter(before[suspect.place.line - 1])
        assert suspect.code and all(character in line for character in suspect.code)
