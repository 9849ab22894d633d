"""All that we know of each programming language. A new one is one more entry in LANGUAGES."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath

from identify.extensions import EXTENSIONS

from mcr.errors import McrError, unknown

NO_LANGUAGE = "other"
MCR_BENCH_LANGUAGES = ("py", "java", "js", "ts", "csharp")


@dataclass(frozen=True)
class Grammar:
    """A tree-sitter grammar's own wheel, and its names for the nodes that we read, parted by spaces."""

    module: str
    imports: str
    functions: str
    types: str
    calls: str
    loader: str = "language"
    loader_by_suffix: tuple[tuple[str, str], ...] = ()
    inert: str = ""  # This query finds what else has no effect when the program runs.
    directive: str = ""  # A comment that matches this is code to the compiler.
    quotes_are_alike: bool = False  # 'a' and "a" mean the same, so a formatter may swap them.
    unless_holding: str = ""  # Only double quotes give a meaning to these characters.


@dataclass(frozen=True)
class Language:
    github_name: str
    tags: str = ""  # These are identify's tags, where they are not just the name.
    suffixes: str = ""  # These are the suffixes that identify lacks.
    aliases: str = ""
    grammar: Grammar | None = None
    family: str = ""  # The languages of one family call each other's functions.
    test_file: str = ""  # A test of one defect is put here.
    indented: bool = False  # Indentation makes its blocks.
    often_data: bool = False  # Such a language is a change's language only where the change has no other.


_PYTHON = Grammar(
    "tree_sitter_python",
    imports="import_statement import_from_statement future_import_statement",
    functions="function_definition",
    types="class_definition",
    calls="call decorator",
    inert="(expression_statement . (string) @inert .)",
    quotes_are_alike=True,
)
_JAVA = Grammar(
    "tree_sitter_java",
    imports="import_declaration package_declaration",
    functions="method_declaration constructor_declaration",
    types="class_declaration interface_declaration enum_declaration record_declaration",
    calls="method_invocation method_reference object_creation_expression",
)
_JAVASCRIPT = Grammar(
    "tree_sitter_javascript",
    imports="import_statement",
    functions="function_declaration generator_function_declaration method_definition function_expression "
    "arrow_function",
    types="class_declaration",
    calls="call_expression new_expression jsx_opening_element jsx_self_closing_element",
    inert='(_ . (variable_declarator value: (call_expression function: (identifier) @f (#eq? @f "require"))) .) @inert',
    quotes_are_alike=True,
)
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    module="tree_sitter_typescript",
    types="class_declaration abstract_class_declaration interface_declaration enum_declaration",
    loader="language_typescript",
    loader_by_suffix=((".tsx", "language_tsx"),),
)
_CSHARP = Grammar(
    "tree_sitter_c_sharp",
    imports="using_directive",
    functions="method_declaration constructor_declaration local_function_statement",
    types="class_declaration interface_declaration struct_declaration enum_declaration record_declaration",
    calls="invocation_expression object_creation_expression",
)
_GO = Grammar(
    "tree_sitter_go",
    imports="import_declaration package_clause",
    functions="function_declaration method_declaration",
    types="type_spec",
    calls="call_expression composite_literal type_conversion_expression",  # `f[T](x)` parses as a conversion.
    directive="^//go:",
)
_RUST = Grammar(
    "tree_sitter_rust",
    imports="use_declaration extern_crate_declaration",
    functions="function_item macro_definition",
    types="struct_item enum_item trait_item",
    calls="call_expression macro_invocation struct_expression",
)
_C = Grammar(
    "tree_sitter_c",
    imports="preproc_include",
    functions="function_definition preproc_function_def",
    types="struct_specifier enum_specifier",
    calls="call_expression",
)
_CPP = replace(
    _C,
    module="tree_sitter_cpp",
    imports="preproc_include using_declaration",
    types="class_specifier struct_specifier enum_specifier",
    calls="call_expression new_expression",
)
_KOTLIN = Grammar(
    "tree_sitter_kotlin",
    imports="import package_header",
    functions="function_declaration",
    types="class_declaration object_declaration",
    calls="call_expression callable_reference",
)
_SWIFT = Grammar(
    "tree_sitter_swift",
    imports="import_declaration",
    functions="function_declaration init_declaration",
    types="class_declaration protocol_declaration",
    calls="call_expression",
)
_RUBY = Grammar(
    "tree_sitter_ruby",
    imports="",
    functions="method singleton_method",
    types="class module",
    calls="call",
    inert='(call !receiver method: (identifier) @f (#any-of? @f "require" "require_relative")) @inert',
    quotes_are_alike=True,
    unless_holding="#\\",
)
_PHP = Grammar(
    "tree_sitter_php",
    imports="namespace_use_declaration include_expression include_once_expression require_expression "
    "require_once_expression",
    functions="function_definition method_declaration",
    types="class_declaration interface_declaration trait_declaration enum_declaration",
    calls="function_call_expression member_call_expression nullsafe_member_call_expression scoped_call_expression "
    "object_creation_expression",
    loader="language_php",
    quotes_are_alike=True,
    unless_holding="$\\",
)
_SCALA = Grammar(
    "tree_sitter_scala",
    imports="import_declaration",
    functions="function_definition",
    types="class_definition object_definition trait_definition enum_definition",
    calls="call_expression instance_expression",
)
_SHELL = Grammar("tree_sitter_bash", imports="", functions="function_definition", types="", calls="command")

# Where two languages claim a suffix, or tie for a change, the earlier has it.
LANGUAGES = {
    "py": Language(
        "Python", "python pyi", grammar=_PYTHON, family="python", test_file="test_mcr_defect.py", indented=True
    ),
    "java": Language("Java", grammar=_JAVA, family="jvm", test_file="src/test/java/McrDefectTest.java"),
    "js": Language("JavaScript", "javascript jsx", grammar=_JAVASCRIPT, family="web", test_file="mcr_defect.test.js"),
    "ts": Language(
        "TypeScript", "ts tsx", ".mts .cts", grammar=_TYPESCRIPT, family="web", test_file="mcr_defect.test.ts"
    ),
    "csharp": Language("C#", aliases="cs c-sharp c_sharp", grammar=_CSHARP, test_file="McrDefectTest.cs"),
    "go": Language("Go", aliases="golang", grammar=_GO, test_file="mcr_defect_test.go"),
    "rust": Language("Rust", aliases="rs", grammar=_RUST, test_file="tests/mcr_defect.rs"),
    "c": Language("C", grammar=_C, family="c", test_file="mcr_defect_test.c"),
    "objective-c": Language("Objective-C", "objective-c objective-c++", aliases="objc", family="c"),
    "cpp": Language("C++", aliases="cxx", grammar=_CPP, family="c", test_file="mcr_defect_test.cpp"),
    "kotlin": Language(
        "Kotlin", aliases="kt", grammar=_KOTLIN, family="jvm", test_file="src/test/kotlin/McrDefectTest.kt"
    ),
    "swift": Language("Swift", grammar=_SWIFT, test_file="Tests/McrDefectTests.swift"),
    "ruby": Language("Ruby", aliases="rb", grammar=_RUBY, test_file="test/mcr_defect_test.rb"),
    "php": Language("PHP", grammar=_PHP, test_file="tests/McrDefectTest.php"),
    "scala": Language("Scala", grammar=_SCALA, family="jvm", test_file="src/test/scala/McrDefectTest.scala"),
    "shell": Language("Shell", "shell fish", aliases="bash sh zsh", grammar=_SHELL, test_file="mcr_defect_test.sh"),
    "ada": Language("Ada", suffixes=".adb .ads"),
    "apex": Language("Apex", suffixes=".apex .trigger"),
    "assembly": Language("Assembly", "asm"),
    "astro": Language("Astro", family="web"),
    "batchfile": Language("Batchfile", "batch"),
    "clojure": Language("Clojure"),
    "cobol": Language("COBOL", suffixes=".cob .cbl"),
    "coffeescript": Language("CoffeeScript", "coffee", family="web", indented=True),
    "common-lisp": Language("Common Lisp", suffixes=".lisp", aliases="lisp"),
    "crystal": Language("Crystal"),
    "cuda": Language("Cuda", family="c"),
    "cython": Language("Cython", family="python", test_file="test_mcr_defect.py", indented=True),
    "d": Language("D", suffixes=".d"),
    "dart": Language("Dart"),
    "elixir": Language("Elixir"),
    "elm": Language("Elm"),
    "emacs-lisp": Language("Emacs Lisp", suffixes=".el", aliases="elisp"),
    "erlang": Language("Erlang"),
    "fortran": Language("Fortran", suffixes=".f .for .f77"),
    "fsharp": Language("F#", suffixes=".fsi"),
    "gdscript": Language("GDScript", indented=True),
    "gleam": Language("Gleam"),
    "glsl": Language("GLSL", suffixes=".glsl .vert .frag"),
    "groovy": Language("Groovy", family="jvm"),
    "haskell": Language("Haskell", "haskell literate-haskell"),
    "haxe": Language("Haxe", suffixes=".hx"),
    "hcl": Language("HCL", "hcl terraform", aliases="terraform"),
    "hlsl": Language("HLSL"),
    "idris": Language("Idris"),
    "julia": Language("Julia"),
    "lean": Language("Lean"),
    "lua": Language("Lua", "lua luau"),
    "mojo": Language("Mojo", suffixes=".mojo", indented=True),
    "nim": Language("Nim", indented=True),
    "nix": Language("Nix"),
    "ocaml": Language("OCaml"),
    "pascal": Language("Pascal", aliases="delphi"),
    "perl": Language("Perl"),
    "powershell": Language("PowerShell"),
    "puppet": Language("Puppet"),
    "purescript": Language("PureScript"),
    "qml": Language("QML"),
    "r": Language("R"),
    "racket": Language("Racket", suffixes=".rkt"),
    "sas": Language("SAS"),
    "scheme": Language("Scheme"),
    "solidity": Language("Solidity"),
    "sql": Language("SQL", often_data=True),
    "svelte": Language("Svelte", family="web"),
    "systemverilog": Language("SystemVerilog", "system-verilog"),
    "tcl": Language("Tcl", suffixes=".tcl"),
    "vala": Language("Vala"),
    "verilog": Language("Verilog"),
    "vhdl": Language("VHDL", suffixes=".vhdl"),
    "vim-script": Language("Vim Script", "vim", aliases="vim"),
    "visual-basic-net": Language("Visual Basic .NET", "vb", aliases="vb vb.net"),
    "vue": Language("Vue", family="web"),
    "zig": Language("Zig"),
}
SHARED_HEADER = ".h"  # This is C's suffix, but C++ and Objective-C use it too.

_BY_NAME = {
    name.lower(): code
    for code, language in LANGUAGES.items()
    for name in (language.github_name, *language.aliases.split())
}


@cache
def _by_suffix() -> dict[str, str]:
    codes: dict[str, str] = {}
    for code, language in reversed(LANGUAGES.items()):
        tags = language.tags.split() or [language.github_name.lower()]
        known = [f".{extension}" for extension, its_tags in EXTENSIONS.items() if not its_tags.isdisjoint(tags)]
        codes |= dict.fromkeys((*known, *language.suffixes.split()), code)
    return codes


def language_of(path: str) -> str | None:
    return _by_suffix().get(PurePosixPath(path).suffix.lower())


def suffixes_of(codes: Iterable[str]) -> list[str]:
    wanted = set(codes)
    return sorted(suffix for suffix, code in _by_suffix().items() if code in wanted)


def related_languages(code: str) -> list[str]:
    """The language itself, and those whose code can call its functions."""
    family = LANGUAGES[code].family
    return [each for each, language in LANGUAGES.items() if language.family == family] if family else [code]


def language_code(name: str, otherwise: str = "unknown") -> str:
    """The code for a name as typed. Imports bring other languages, which get a code that is safe as a file name."""
    typed = unicodedata.normalize("NFKC", name).strip().lower()
    code = re.sub(r"[^a-z0-9]+", "-", typed.replace("+", "p")).strip("-") or otherwise
    return _BY_NAME.get(typed) or _BY_NAME.get(code) or code


def check_languages(given: Iterable[str], further: Iterable[str] = ()) -> None:
    """Refuse a code that is neither a known language's nor among `further`."""
    codes = {*LANGUAGES, *further}
    for code in given:
        if code not in codes:
            names = (LANGUAGES[each].github_name if each in LANGUAGES else each for each in sorted(codes))
            raise McrError(unknown("language", code, names))
