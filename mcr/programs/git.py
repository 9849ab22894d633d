"""Running git, with the same result whoever runs it."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from mcr.errors import McrError
from mcr.settings import certificates

_OLDEST = (2, 32)  # This is the first version with GIT_CONFIG_GLOBAL.
# These outrank a repository's own config, which could otherwise run programs or change what we parse.
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    f"core.excludesFile={os.devnull}",
    "core.fsmonitor=",  # Before git 2.36, "false" would be a program to run.
    "core.quotePath=false",
    "core.abbrev=auto",
    "color.diff=false",
    "color.grep=false",
    "diff.algorithm=myers",
    "diff.context=3",
    "diff.interHunkContext=0",
    f"diff.orderFile={os.devnull}",
    "diff.renames=true",
    "diff.renameLimit=1000",
    "diff.suppressBlankEmpty=false",
    "diff.noprefix=false",
    "diff.mnemonicPrefix=false",
    "diff.srcPrefix=a/",
    "diff.dstPrefix=b/",
    "diff.relative=false",
    "attr.tree=",  # Git 2.43 to 2.45 would apply HEAD's attributes in a bare repository.
    "submodule.recurse=false",
    "safe.bareRepository=all",  # This is no longer the default in git 3.
    "gc.auto=0",
    "maintenance.auto=false",
)
# With a fixed author and date, equal trees give equal commits.
_AUTHOR = {"NAME": "mcr", "EMAIL": "mcr@localhost", "DATE": "2000-01-01T00:00:00Z"}
_ISOLATION = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone fetches whatever it is asked for and lacks. Old git knows only the second of these.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    **{f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in _AUTHOR.items()},
}
_ACCESS_VARIABLES = re.compile(r"GIT_(SSH|SSL|HTTP|PROXY|ASKPASS|CONFIG_|ALLOW_PROTOCOL|EXEC_PATH)")


def git(repository: Path, *arguments: str | Path, input: str | None = None, remote: bool = False) -> str:
    """Git's output. Only a `remote` call sees the user's config, which holds their credentials and proxies."""
    _check_version()
    options = [*_OVERRIDES, *(f"safe.directory={folder}" for folder in _trusted_folders())]
    done = _run(["-C", repository, *(part for option in options for part in ("-c", option)), *arguments], remote, input)
    if done.returncode:
        message = " ".join(done.stderr.decode(errors="replace").split()) or f"exit status {done.returncode}"
        command = next(word for word in arguments if not str(word).startswith("-"))
        advice = f"; {certificates.ADVICE}" if remote and "certificate" in message else ""
        raise McrError(f"{repository}: git {command}: {message}{advice}")
    return done.stdout.decode(errors="replace")


def borrow_objects(source: Path, folder: Path, *, bare: bool) -> Path:
    """Make `folder` a new repository that reads the source's objects, and has none of its refs, config or attributes.

    Returns the file that links the two.
    """
    where = ("--show-object-format", "--path-format=absolute", "--git-path", "objects")
    object_format, objects = git(source, "rev-parse", *where).split("\n", 1)
    git(folder, "init", "--quiet", "--template=", f"--object-format={object_format}", *(["--bare"] if bare else []))
    link = folder / ("" if bare else ".git") / "objects" / "info" / "alternates"
    link.write_text(objects, encoding="utf-8")
    return link


def lacks_objects(repository: Path, *revisions: str) -> bool:
    return "?" in git(repository, "rev-list", "--objects", "--quiet", "--missing=print", *revisions, "--")


def _run(arguments: list[str | Path], as_user: bool, input: str | None = None) -> subprocess.CompletedProcess[bytes]:
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or (as_user and _ACCESS_VARIABLES.match(name))
    }
    env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **({} if as_user else _ISOLATION)}
    try:
        return subprocess.run(["git", *arguments], input=(input or "").encode(), env=env, capture_output=True)
    except FileNotFoundError:
        raise McrError("git is not installed, or is not on PATH") from None


@cache
def _check_version() -> None:
    found = re.search(r"(\d+)\.(\d+)", _run(["version"], as_user=False).stdout.decode(errors="replace"))
    if found and (int(found[1]), int(found[2])) < _OLDEST:
        raise McrError(f"git {found[0]} is too old; install git {_OLDEST[0]}.{_OLDEST[1]} or later")


@cache
def _trusted_folders() -> list[str]:
    """The user's `safe.directory` entries, without which git refuses a repository that another account owns."""
    return os.fsdecode(_run(["-C", "/", "config", "--get-all", "safe.directory"], as_user=True).stdout).splitlines()
