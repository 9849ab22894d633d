"""Where an installed program keeps the rest of itself."""

import ast
import re
import site
from collections.abc import Iterator
from pathlib import Path

import mcr

_MCR = Path(mcr.__file__).resolve().parent
MCR_SAMPLES = (_MCR / "dataset").resolve()  # They hold the demo's answers.


def python_folders(prefix: Path) -> list[Path]:
    """The whole prefix is not given, because it can be the user's home or ~/.local."""
    return [prefix / name for name in ("bin", "lib", "lib64", "include", "ssl", "compiler_compat")]


def mcr_folders() -> list[Path]:
    """In a source checkout, these are links to folders beside the package."""
    return [_MCR, *((_MCR / name).resolve() for name in ("evaluation", "flows", "prompts"))]


def installation(program: Path) -> Iterator[Path]:
    """The folders of its virtual environment, of its npm packages, or of a runtime such as Python, Node or Java."""
    prefix = program.parent.parent
    if (config := prefix / "pyvenv.cfg").is_file():
        yield from (config, *python_folders(prefix), *python_folders((prefix / "bin/python").resolve().parent.parent))
        for home in re.findall(r"(?m)^home *= *(.+)", config.read_text("utf-8", "replace")):
            yield from python_folders(Path(home).parent)
    elif "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    elif prefix == Path(site.getuserbase()):
        yield from prefix.glob("lib/python*/site-packages")
    elif program.parent.name == "bin" and prefix not in (Path.home(), Path.cwd()):
        is_runtime = re.fullmatch(r"(python|pypy|node|java|ruby|perl|php|go)[\d.]*", program.name)
        if is_runtime or (prefix / "conda-meta").is_dir():
            yield from (*python_folders(prefix), prefix / "libexec")
            if prefix != prefix.parent:
                yield from (prefix / name for name in {"go": ("pkg", "src"), "java": ("conf",)}.get(program.name, ()))


def editable_roots(site_packages: Path) -> Iterator[Path]:
    """The folders from which `pip install -e` lets Python import."""
    for file in sorted(site_packages.glob("*.pth")):
        yield from (Path(line) for line in file.read_text("utf-8", "replace").splitlines() if line.startswith("/"))
    for file in sorted(site_packages.glob("__editable__*finder.py")):
        if mapping := re.search(r"(?m)^MAPPING\b.*?= *(\{.*\})$", file.read_text("utf-8", "replace")):
            yield from (Path(place).parent for name, place in ast.literal_eval(mapping[1]).items() if name != "mcr")
