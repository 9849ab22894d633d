import random

import pytest

from mcr.changes.languages import LANGUAGES
from mcr.changes.syntax import Syntax
from tests.languages.programs import PROGRAMS, line_of


def read(path, text):
    return Syntax(path, text).lines(1, 1000)


def test_each_grammar_has_a_program():
    assert PROGRAMS.keys() == {code for code, language in LANGUAGES.items() if language.grammar}


@pytest.mark.parametrize("language", PROGRAMS)
def test_code_is_told_from_comments_strings_and_imports(language):
    suffix, code, _ = PROGRAMS[language]
    lines, string = read(f"cart{suffix}", code), line_of(code, "a  b") - 1
    assert len(lines) == len(code.split("\n"))
    assert not any("inert" in line.code for line in lines)
    assert "a  b" in lines[string].code
    assert read(f"cart{suffix}", code.replace("a  b", "a b"))[string].bare != lines[string].bare
    spaced = read(f"cart{suffix}", code.replace(" - 1", "  -  1"))
    assert [line.bare for line in spaced] == [line.bare for line in lines]


@pytest.mark.parametrize("language", PROGRAMS)
def test_lines_read_the_same_one_by_one_and_from_an_earlier_version(language):
    suffix, code, caller = PROGRAMS[language]
    for earlier in ("", caller, code.replace("a  b", ""), code.replace("\n", "\n\n", 2)):
        syntax = Syntax(f"a{suffix}", code, Syntax(f"a{suffix}", earlier))
        assert [line for at in range(syntax.line_count) for line in syntax.lines(at + 1, 1)] == read(f"a{suffix}", code)


@pytest.mark.parametrize("language", PROGRAMS)
def test_the_enclosing_function_and_its_calls_are_found(language):
    suffix, code, caller = PROGRAMS[language]
    assert Syntax(f"cart{suffix}", code).enclosing(line_of(code, " - 1")).name == "total"
    page = Syntax(f"page{suffix}", caller)
    assert [call.line for call in page.calls if call.name == "total"] == [4]
    assert page.enclosing(4).name == "report"


def test_a_language_with_no_grammar_still_has_comments_and_strings():
    lines = read("cart.lua", '--[[ é\nnote ]] s = "-- a  b" -- note\r\nreturn 1')
    assert [line.code.strip() for line in lines] == ["", 's = "-- a  b"', "return 1"]
    assert lines[1].bare != read("cart.lua", 's = "-- a b"')[0].bare
    assert read("cart.unheard-of", "a // b")[0].code == "a // b"


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.ex", "defmodule A do\n  defp total(x) do\n    x - 1\n  end\n  @after 1\nend\n"),
        ("a.lua", "-- function gone()\nlocal function M.total(x)\n  return x - 1\nend\nprint(1)\n"),
        ("a.pl", "sub total\n{\n  $x - 1;\n}\nprint 1;\n"),
        ("a.r", "\ntotal <- function(x) {\n  x - 1\n}\nprint(1)\n"),
        ("a.vue", "<script>\nconst total = (x) => {\n  if (x) { return x - 1 }\n}\n</script>\n"),
    ],
)
def test_a_language_with_no_grammar_still_has_functions(path, code):
    assert [(each.name, each.last_line) for each in Syntax(path, code).definitions] == [("total", 4)]


def test_go_directives_are_code_and_generic_calls_are_calls():
    syntax = Syntax("a.go", "//go:build linux\n// go on\npackage a\nfunc f() { b.One[int](x); Two[int](x, y) }\n")
    assert [line.code for line in syntax.lines(1, 2)] == ["//go:build linux", ""]
    assert [call.name for call in syntax.calls] == ["One", "Two"]


def test_the_first_line_of_a_heredoc_is_in_a_string():
    assert [line.in_string for line in read("a.sh", "cat <<E\na  b\nE\n")[:2]] == [False, True]


def test_a_broken_file_is_read_as_far_as_it_goes():
    lines = read("a.go", "func total() {\n\t// note\n\treturn ((\n")
    assert [line.bare for line in lines] == ["functotal(){", "", "return((", ""]


def test_a_long_file_reads_the_same_after_many_scattered_edits():
    chance, earlier = random.Random(0), None
    functions = [f"def part_{n}(value):\n    return value + {n}  # as ever\n" for n in range(60)]
    for _ in range(20):
        for at in chance.sample(range(60), 5):
            body = chance.choice(['"""Two\n    lines."""', "return 'a  é'", "import os", "x = '''\n# text\n'''"])
            functions[at] = f"def part_{at}():\n    {body}\n"
        earlier, fresh = Syntax("a.py", "".join(functions), earlier), Syntax("a.py", "".join(functions))
        assert (earlier.lines(1, 1000), earlier.definitions) == (fresh.lines(1, 1000), fresh.definitions)
