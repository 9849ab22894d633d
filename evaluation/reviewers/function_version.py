"""A hash of a function in memory, which changes when the function or anything that it uses is edited."""

import ast
import dis
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from mcr.programs.mentions import Mentions, in_python, written_file
from mcr.programs.program_files import Answers, ProgramFinder
from mcr.records.hashing import digest
from mcr.storage.masking import is_secret_name, masked_command

_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "write"}


def function_version(function: object, answers: Answers) -> str:
    """The rest of its module is left out: that is often a script or a notebook, which changes for other reasons."""
    reader = _Reader(ProgramFinder(answers, {}))
    return digest(reader.describe(function), reader.finder.files.fingerprint)[:16]


class _Reader:
    def __init__(self, finder: ProgramFinder) -> None:
        self.finder, self._seen = finder, set[int]()
        self._state: set[str] = set()  # The code itself changes these names, as it would a counter or a cache.

    def describe(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str | PurePath):
            if len(text := str(value)) < 300 and "\n" not in text and "\0" not in text and Path(text).suffix:
                self.finder.add_used_file(Path(text).absolute())
            return value.name if isinstance(value, PurePath) else masked_command(text)
        if value is None or isinstance(value, int | float | bytes):
            return repr(value)
        if isinstance(value, re.Pattern):
            return repr(value.pattern), value.flags
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, MethodType):
            return self.describe(value.__func__), self.describe(value.__self__, depth)
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords), depth)
        if depth > 6:
            return None
        if isinstance(value, Mapping):
            return self._named({str(name): each for name, each in value.items()}, depth + 1)
        if isinstance(value, list | tuple | set | frozenset):
            parts = [digest(self.describe(each, depth + 1)) for each in value]
            return sorted(parts) if isinstance(value, set | frozenset) else parts
        return self._object(value, depth)

    def _object(self, value: Any, depth: int) -> Any:
        value = inspect.unwrap(value) if callable(value) and _is_library(_defined_in(value)) else value
        kind = value if isinstance(value, FunctionType | type) else type(value)
        if id(value) in self._seen or _is_library(_defined_in(kind)):
            return kind.__qualname__
        self._seen.add(id(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            members = {name: each for name, each in vars(value).items() if name[:1] != "_" or callable(each)}
            methods = {name: getattr(each, "__func__", getattr(each, "fget", each)) for name, each in members.items()}
            return self._named(methods, depth + 1), self.describe(value.__bases__, depth + 1)
        fields = dict(value) if isinstance(value, BaseModel) else getattr(value, "__dict__", {})
        return self.describe(kind, depth), self._named(fields, depth + 1)

    def _named(self, values: Mapping[str, Any], depth: int) -> Any:
        # Functions come first, since their code shows which of the other values are state.
        names = sorted(values, key=lambda name: (not callable(values[name]), name))
        return [
            (name, self.describe(values[name], depth))
            for name in names
            if callable(values[name]) or not (name in self._state or is_secret_name(name))
        ]

    def _function(self, function: FunctionType) -> Any:
        codes = list(_with_nested(function.__code__))
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
        except (OSError, SyntaxError):  # It was typed at a prompt, or is a lambda in the middle of a statement.
            tree = None
        self._state |= (
            set(_changed_names(tree)) if tree else {op.argval for op in _steps(codes) if "STORE_" in op.opname}
        )
        folder = Path(function.__code__.co_filename).absolute().parent
        mentions = in_python(ast.unparse(tree)) if tree else Mentions()
        self.finder.add_import_roots([folder] if Path(function.__code__.co_filename).is_file() else [])
        self.finder.add_mentions(mentions, folder)
        names = {op.argval for op in _steps(codes) if op.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        used |= dict(zip(function.__code__.co_freevars, map(_content, function.__closure__ or ()), strict=True))
        if tree and function.__name__ != "<lambda>":
            body: Any = ast.unparse(tree)  # Unlike bytecode, it is the same in the next Python.
        else:
            body = [(op.opname, self.describe(op.argval)) for op in _steps(codes)]
        return body, self.describe((function.__defaults__, function.__kwdefaults__)), self._named(used, 0)

    def _module(self, module: ModuleType) -> str:
        if (file := getattr(module, "__file__", None)) and not _is_library(module):
            self.finder.add_named(Path(file))
            self.finder.add_mentions(Mentions(), Path(file).parent)
        return module.__name__


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # It is not set yet.
        return None


def _defined_in(value: Any) -> ModuleType | None:
    name = value.__globals__.get("__name__") if isinstance(value, FunctionType) else getattr(value, "__module__", None)
    return sys.modules.get(name or "")


def _is_library(module: ModuleType | None) -> bool:
    if module is None:
        return False
    is_installed = "site-packages" in Path(getattr(module, "__file__", None) or "").parts
    return module.__name__ != "__main__" and (
        is_installed or module.__name__.split(".")[0] in (*sys.stdlib_module_names, "mcr")
    )


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _steps(codes: list[CodeType]) -> Iterator[dis.Instruction]:
    return (op for code in codes for op in dis.get_instructions(code))


def _changed_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(file := written_file(node), ast.Name):
            yield file.id
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                yield from names
            case ast.Subscript(value=ast.Name(name) | ast.Attribute(attr=name), ctx=ast.Store()):
                yield name
            case ast.AugAssign(target=ast.Attribute(attr=name)):
                yield name
            case ast.Attribute(value=ast.Name(name) | ast.Attribute(attr=name), attr=method) if method in _MUTATORS:
                yield name
            case ast.FunctionDef(name=function, body=body) | ast.AsyncFunctionDef(name=function, body=body):
                stores = (each for line in body for each in ast.walk(line) if isinstance(each, ast.Attribute))
                if function != "__init__":
                    yield from (each.attr for each in stores if isinstance(each.ctx, ast.Store))
