import pytest

from mcr.changes.languages import LANGUAGES
from mcr.changes.syntax import Syntax
from tests.languages.programs import PROGRAMS, line_of


def test_each_grammar_has_a_program():
    assert PROGRAMS.keys() == {code for code, language in LANGUAGES.items() if language.grammar}


@pytest.mark.parametrize("language", PROGRAMS)
def test_code_is_told_from_comments_strings_and_imports(language):
    suffix, code, _ = PROGRAMS[language]
    syntax, string = Syntax(f"cart{suffix}", code), line_of(code, "a  b") - 1
    assert len(syntax.code_lines) == len(syntax.bare_lines) == len(code.split("\n"))
    assert "inert" not in "".join(syntax.code_lines)
    assert "a  b" in syntax.code_lines[string]
    assert Syntax(f"cart{suffix}", code.replace("a  b", "a b")).bare_lines[string] != syntax.bare_lines[string]
    assert Syntax(f"cart{suffix}", code.replace(" - 1", "  -  1")).bare_lines == syntax.bare_lines


@pytest.mark.parametrize("language", PROGRAMS)
def test_the_enclosing_function_and_its_calls_are_found(language):
    suffix, code, caller = PROGRAMS[language]
    assert Syntax(f"cart{suffix}", code).enclosing(line_of(code, " - 1")).name == "total"
    page = Syntax(f"page{suffix}", caller)
    assert [call.line for call in page.calls if call.name == "total"] == [4]
    assert page.enclosing(4).name == "report"


def test_a_language_with_no_grammar_still_has_comments_and_strings():
    syntax = Syntax("cart.lua", '--[[ é\nnote ]] s = "-- a  b" -- note\r\nreturn 1')
    assert [line.strip() for line in syntax.code_lines] == ["", 's = "-- a  b"', "return 1"]
    assert syntax.bare_lines[1] != Syntax("cart.lua", '\ns = "-- a b"').bare_lines[1]
    assert Syntax("cart.unheard-of", "a // b").code_lines == ["a // b"]


def test_a_broken_file_is_read_as_far_as_it_goes():
    assert Syntax("a.go", "func total() {\n\t// note\n\treturn ((\n").code_lines[1:3] == ["\t", "\treturn (("]
