"""The modules, files and programs that a script mentions. It is read, never run."""

import ast
import re
import warnings
from dataclasses import dataclass, field

_WORD = re.compile(r"[\w./@+-]{2,200}")
_COMMENT = re.compile(r"(?m)^\s*(#|//|\*).*")
_MODULE = re.compile(r"(?:\bimport|\bfrom|\s-m)\s+([A-Za-z_][\w.]*)")


@dataclass
class Mentions:
    modules: set[str] = field(default_factory=set)  # These are Python modules. A relative one starts with its dots.
    paths: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)


def in_text(text: str) -> Mentions:
    """For a shell command, or a script in any language: each word may be a path or a program."""
    text = _COMMENT.sub("", text)
    words = set(_WORD.findall(text))
    after_variable = {word.partition("/")[2] for word in words} - {""}  # An example is "$HERE/prompt.txt".
    return Mentions(set(_MODULE.findall(text)), words | after_variable, {word for word in words if "/" not in word})


def in_python(source: str) -> Mentions:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):  # It may be written for a newer Python.
        return in_text(source)
    found = Mentions()
    unread = {node.value for node in nodes if isinstance(node, ast.Expr)} | {written_file(node) for node in nodes}
    for node in nodes:
        if isinstance(node, ast.Import):
            found.modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            found.modules.update(package + alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in unread:
            text = node.value.strip()
            if text and "\n" not in text and len(text) < 200:
                found.paths |= {text} | in_text(text).paths
                found.programs.add(text.split()[0])
                if "import_module" in source or "__import__" in source or '"-m"' in source:
                    found.modules.add(text)
    return found


def written_file(node: ast.AST) -> ast.AST | None:
    """The name in `open(name, "w")` or `Path(name).write_text()`. That file is output, not a part of the script."""
    match node:
        case ast.Call(func=ast.Name("open"), args=[name, ast.Constant(str(mode)), *_]) if mode[:1] in ("w", "a"):
            return _last_part(name)
        case ast.Call(func=ast.Attribute(path, "open"), args=[ast.Constant(str(mode)), *_]) if mode[:1] in ("w", "a"):
            return _last_part(path)
        case ast.Attribute(path, "write_text" | "write_bytes"):
            return _last_part(path)
    return None


def _last_part(path: ast.AST) -> ast.AST:
    match path:
        case ast.Call(args=[name]) | ast.BinOp(right=name):
            return name
    return path
