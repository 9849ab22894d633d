"""What is code in a source file, as against comments, strings and imports, and what it defines and calls.

Tree-sitter parses the languages that have a grammar in LANGUAGES. For the rest Pygments finds comments and strings.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from itertools import accumulate
from math import inf
from pathlib import PurePosixPath
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from mcr.changes.languages import LANGUAGES, SHARED_HEADER, Grammar, language_of

LARGEST_FILE = 2**20  # A file of more bytes is read as plain text.

_COMMENT = re.compile(r"(\w+_)?comment|shebang\w*|hash_bang_line")
_STRING = re.compile(
    r"(\w+_)?string(_literal|_expression)?|char(acter)?_literal|regex(_literal)?|heredoc(_body)?|nowdoc"
)
_NAME = re.compile(r"(\w+_)?identifier|name|constant|word|destructor_name|operator_name")
# From a definition or a call, the first of these fields leads towards its name.
_TO_NAME = ("name", "declarator", "function", "method", "macro", "constructor", "property", "attribute", "field")
_BEFORE_BRACKETS = ("type_conversion_expression", "index_expression")  # In these the name comes first.
_AFTER_NAME = re.compile(r"\w*argument\w*|call_suffix|annotated_lambda|literal_value|\w*initializer\w*|\w*comment")
# This finds imports in a language with no grammar.
_IMPORT = re.compile(rb"^[ \t]*(?:import|using|use|package|#include)[ \t]+[^=\n]*$", re.MULTILINE)
# These find functions in a language with no grammar.
_HEADING = re.compile(
    r"[\s(]*(?:\w+\s+){0,4}(?i:def[pn]?|defun|defmacro|fn|func?|function|sub|subroutine|proc|procedure)\s+"
    r"(?:\w+[.:])*(\w+)"
    r"|\s*(?:(?:export|const|let|local)\s+)*(?:\w+\.)*(\w+)\s*(?:=|<-)\s*(?:async\s*)?(?:function\b|\([^()]*\)[^=]*=>)"
    r"|\s*(?:[\w<>\[\],?*]+\s+)*(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^;()]*\)\s*(?:async\s*)?\{"
)
_LONGEST_HEADING = 200
_GOES_ON = re.compile(r"\s*(\)|\{|begin\b)")
_CLOSING = re.compile(r"\s*(\}|end)")
_BINDINGS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}

_ANCHOR = 100  # Two versions must share this many bytes between two edits.

Span = tuple[int, int]  # A span is counted in bytes.


class Definition(NamedTuple):
    name: str
    first_line: int
    last_line: int
    is_function: bool  # Otherwise it is a class or another type.


class Call(NamedTuple):
    name: str
    line: int


class SourceLine(NamedTuple):
    code: str  # This is the line without comments, docstrings and imports.
    bare: str  # This also drops spacing and the choice of quotes. Spacing in a string stays, as visible signs.
    in_string: bool  # The line is in a string that began on an earlier line.


class Syntax:
    """One version of a file. Line numbers start at 1, and only a line feed ends a line, as in git."""

    def __init__(self, path: str, text: str, earlier: "Syntax | None" = None) -> None:
        """An `earlier` version of the file spares parsing the parts that are the same."""
        self._path, self._source = path, text.encode(errors="replace")
        if earlier and earlier._earlier:  # It has not been parsed, but knows a version that may have been.
            earlier = earlier._earlier
        self._earlier: Syntax | None = earlier if earlier and earlier._path == path else None
        code = "cpp" if path.lower().endswith(SHARED_HEADER) else language_of(path)  # C++'s grammar reads C too.
        self._grammar = LANGUAGES[code].grammar if code and len(self._source) <= LARGEST_FILE else None

    @property
    def is_parsed(self) -> bool:
        """Whether calls can be found."""
        return self._grammar is not None

    @property
    def line_count(self) -> int:
        return len(self._line_lengths)

    def lines(self, start: int, count: int) -> list[SourceLine]:
        """Returns `count` lines from `start` on, or as many as there are."""
        if not (lengths := self._line_lengths[start - 1 : start - 1 + count]):
            return []
        first = sum(self._line_lengths[: start - 1]) + start - 1
        within = first, first + sum(lengths) + len(lengths) - 1
        inert, strings = self._spans(within)
        code, bare = (self._rewritten(within, inert, shown) for shown in ([], strings))
        starts = list(accumulate((length + 1 for length in lengths), initial=first))
        in_string = {
            at for start, end in strings for at in range(bisect_right(starts, start), bisect_left(starts, end))
        }
        return [
            SourceLine(text, "".join(bare_text.split()), at in in_string)
            for at, (text, bare_text) in enumerate(zip(code, bare, strict=True))
        ]

    @cached_property
    def _line_lengths(self) -> list[int]:
        return list(map(len, self._source.split(b"\n")))

    @cached_property
    def definitions(self) -> list[Definition]:
        """The named functions and types, each before those inside it."""
        if not self._grammar:
            return list(_defined_by_layout([line.code for line in self.lines(1, self.line_count)]))
        found = [
            Definition(name, node.start_point[0] + 1, _last_line(node), kind == "function")
            for kind, nodes in self._captures("definitions").items()
            for node in nodes
            if (name := _defined_name(node))
        ]
        return sorted(found, key=lambda each: (each.first_line, -each.last_line, each.is_function))

    def enclosing(self, line: int) -> Definition | None:
        """The innermost named function or type around a line."""
        return next((each for each in reversed(self.definitions) if each.first_line <= line <= each.last_line), None)

    @cached_property
    def calls(self) -> list[Call]:
        """Each call of a function or constructor, by the last part of its name."""
        names = filter(None, map(_name_node, self._captures("calls").get("call", ())))
        in_macros = (node for each in self._captures("calls").get("tokens", ()) for node in _called_in_macro(each))
        calls = {Call(_text(node), node.start_point[0] + 1) for node in (*names, *in_macros)}
        return sorted(calls, key=lambda call: (call.line, call.name))

    @cached_property
    def _tree(self) -> tree_sitter.Tree:
        assert self._grammar
        parser = tree_sitter.Parser(_language(self._grammar, self._loader))
        earlier, self._earlier = self._earlier, None  # Otherwise a chain of versions would keep all their trees.
        if not (earlier and earlier.is_parsed):
            return parser.parse(self._source)
        return parser.parse(self._source, _edited(earlier._tree, earlier._source, self._source))

    @cached_property
    def _loader(self) -> str:
        assert self._grammar
        return dict(self._grammar.loader_by_suffix).get(PurePosixPath(self._path).suffix.lower(), self._grammar.loader)

    def _captures(self, purpose: str, within: Span | None = None) -> dict[str, list[Node]]:
        if not self._grammar:
            return {}
        cursor = tree_sitter.QueryCursor(_query(self._grammar, self._loader, purpose))
        if within:
            cursor.set_byte_range(within[0], within[1] + 1)
        return cursor.captures(self._tree.root_node)

    @cached_property
    def _lexed_spans(self) -> tuple[list[Span], list[Span]]:
        return _lexed(self._path, self._source)

    def _spans(self, within: Span) -> tuple[list[Span], list[Span]]:
        """Returns the spans of code that has no effect, and the spans of strings."""
        if not self._grammar:
            return self._lexed_spans
        found = self._captures("text", within)
        # The line break before a heredoc's text stands for its opening quote.
        strings = [(node.start_byte - (node.type == "heredoc_body"), node.end_byte) for node in found.get("string", ())]
        return [node.byte_range for node in found.get("inert", ())], strings

    def _rewritten(self, within: Span, dropped: list[Span], strings: list[Span]) -> list[str]:
        parts, (done, last) = [], within
        marked = [(start, -end, False) for start, end in dropped] + [(start, -end, True) for start, end in strings]
        for start, negated_end, is_string in sorted(marked):
            if start < last and (end := min(-negated_end, last)) > done:
                text = self._source[max(start, done) : end]
                parts += [self._source[done:start], self._bare(text) if is_string else b"\n" * text.count(b"\n")]
                done = end
        return b"".join([*parts, self._source[done:last]]).decode(errors="replace").split("\n")

    def _bare(self, string: bytes) -> bytes:
        grammar = self._grammar
        if not grammar or (grammar.quotes_are_alike and set(grammar.unless_holding.encode()).isdisjoint(string)):
            string = string.replace(b"'", b'"')
        return string.replace(b" ", "\u2423".encode()).replace(b"\t", "\u21e5".encode())


def _edited(tree: tree_sitter.Tree, old: bytes, new: bytes) -> tree_sitter.Tree:
    """A copy of the old text's tree, told which parts of the text have changed."""
    tree, row, done = tree.copy(), 0, 0
    for at, removed, added in _differences(old, new, 0):
        row, done = row + new.count(b"\n", done, at), at
        line = new[new.rfind(b"\n", 0, at) + 1 : at]
        texts = line, line + removed, line + added
        points = [(row + text.count(b"\n"), len(text) - text.rfind(b"\n") - 1) for text in texts]
        tree.edit(at, at + len(removed), at + len(added), points[0], points[1], points[2])
    return tree


def _differences(old: bytes, new: bytes, at: int) -> Iterator[tuple[int, bytes, bytes]]:
    """Edits that turn one text into the other, each at its place in the new one. They need not be the fewest."""
    most = min(len(old), len(new))
    start = bisect_left(range(most), True, key=lambda size: old[: size + 1] != new[: size + 1])
    kept = bisect_left(range(most - start), True, key=lambda size: old[-size - 1 :] != new[-size - 1 :])
    old, new, at = old[start : len(old) - kept], new[start : len(new) - kept], at + start
    for eighths in (4, 3, 5, 2, 6) if len(old) > 4 * _ANCHOR else ():
        here = len(old) * eighths // 8
        if (there := new.find(old[here : here + _ANCHOR])) >= 0:
            yield from _differences(old[:here], new[:there], at)
            yield from _differences(old[here:], new[there:], at + there)
            return
    if old or new:
        yield at, old, new


@cache
def _language(grammar: Grammar, loader: str) -> tree_sitter.Language:
    return tree_sitter.Language(getattr(import_module(grammar.module), loader)())


@cache
def _query(grammar: Grammar, loader: str, purpose: str) -> tree_sitter.Query:
    language = _language(grammar, loader)
    ids = filter(language.node_kind_is_named, filter(language.node_kind_is_visible, range(language.node_kind_count)))
    kinds = sorted({kind for kind in map(language.node_kind_for_id, ids) if kind})

    def capture(name: str, wanted: str | re.Pattern[str]) -> str:
        fits = wanted.split().__contains__ if isinstance(wanted, str) else wanted.fullmatch
        return "".join(f"({kind}) @{name}\n" for kind in kinds if fits(kind))

    comments = capture("inert", _COMMENT)
    if grammar.directive:
        comments = f'([{comments}] (#not-match? @inert "{grammar.directive}"))\n'
    patterns = {
        "text": comments + capture("inert", grammar.imports) + capture("string", _STRING),
        "definitions": capture("function", grammar.functions) + capture("type", grammar.types),
        "calls": capture("call", grammar.calls) + capture("tokens", "token_tree"),
    }
    return tree_sitter.Query(language, patterns[purpose] + (grammar.inert if purpose == "text" else ""))


def _lexed(path: str, source: bytes) -> tuple[list[Span], list[Span]]:
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import Comment, String

    inert: list[Span] = []
    strings: list[Span] = []
    if 0 < len(source) <= LARGEST_FILE and (lexer := find_lexer_class_for_filename(PurePosixPath(path).name)):
        start = 0
        for _, token, text in lexer().get_tokens_unprocessed(source.decode() + "\n"):
            span = start, (start := start + len(text.encode()))
            if token in String.Doc or (token in Comment and token not in Comment.Preproc):
                inert.append(span)
            elif token in String:
                strings.append(span)
        lines = (found.span() for found in _IMPORT.finditer(source))
        inert += [line for line in lines if not any(start <= line[0] < end for start, end in strings)]
    return inert, strings


def _defined_by_layout(code: list[str]) -> Iterator[Definition]:
    """With no grammar, a function runs from its heading to the next line that is indented no further."""
    depths = [len(line) - len(line.lstrip()) if line.strip() else inf for line in code]
    for at, line in enumerate(code):
        if heading := _HEADING.match(line[:_LONGEST_HEADING]):
            later = (each for each in range(at + 1, len(code)) if depths[each] <= depths[at])
            end = next((each for each in later if not _GOES_ON.match(code[each])), len(code))
            is_closed = end < len(code) and bool(_CLOSING.match(code[end]))
            yield Definition(heading[heading.lastindex or 0], at + 1, end + is_closed, True)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row + bool(column)


def _defined_name(node: Node) -> str | None:
    """A function with no name of its own goes by the variable or property that it is given to."""
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return None  # This is C's `struct name`, used as a type.
    if node.type == "init_declaration":
        return "init"
    named = node.child_by_field_name("name") or node.child_by_field_name("declarator")
    if not named and node.parent and (field := _BINDINGS.get(node.parent.type)):
        named = node.parent.child_by_field_name(field)
    return _text(name) if named and (name := _name_node(named)) else None


def _name_node(start: Node) -> Node | None:
    node: Node | None = start
    while node and not (_NAME.fullmatch(node.type) and not node.child_by_field_name("name")):
        by_field = next(filter(None, map(node.child_by_field_name, _TO_NAME)), None)
        if node.type == "call" and by_field and by_field.text == b"new":
            by_field = node.child_by_field_name("receiver")  # This reads Ruby's Name.new.
        elif node.type in _BEFORE_BRACKETS:
            by_field = node.named_child(0)
        node = by_field or next((each for each in node.named_children[::-1] if not _AFTER_NAME.match(each.type)), None)
    return node


def _called_in_macro(tokens: Node) -> Iterator[Node]:
    """Rust leaves a macro's arguments unparsed, and most calls in tests stand there."""
    if _text(tokens).startswith("(") and (before := tokens.prev_sibling) and before.type == "identifier":
        yield before
