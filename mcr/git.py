"""Running git, with the same result whoever runs it."""

import os
import subprocess
from functools import cache
from pathlib import Path

from mcr.errors import McrError

# These outrank a repository's own config, which could otherwise run programs or change what we parse.
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    f"core.excludesFile={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=false",
    "diff.noprefix=false",
    "diff.mnemonicPrefix=false",
    "diff.srcPrefix=a/",
    "diff.dstPrefix=b/",
    "diff.relative=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
    "gc.auto=0",
    "maintenance.auto=false",
)
_AUTHOR = {"NAME": "mcr", "EMAIL": "mcr@localhost", "DATE": "2000-01-01T00:00:00Z"}  # equal trees, equal commits
_ACCESS_VARIABLES = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_PROXY", "GIT_CONFIG")


def git(repository: Path, *arguments: str | Path, input: str | None = None, remote: bool = False) -> str:
    """Git's output. Only a `remote` call sees the user's config, which holds their credentials and proxies."""
    env = _user_environment() if remote else _isolated_environment()
    options = [*_OVERRIDES, *(f"safe.directory={folder}" for folder in _trusted_folders())]
    done = _run(["-C", repository, *(part for option in options for part in ("-c", option)), *arguments], env, input)
    if done.returncode:
        message = " ".join(done.stderr.decode(errors="replace").split()) or f"exit status {done.returncode}"
        command = next(word for word in arguments if not str(word).startswith("-"))
        raise McrError(f"{repository}: git {command}: {message}")
    return done.stdout.decode(errors="replace")


def _run(arguments: list[str | Path], env: dict[str, str], input: str | None) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], input=(input or "").encode(), env=env, capture_output=True)
    except FileNotFoundError:
        raise McrError("git is not installed, or is not on PATH") from None


def _user_environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_ACCESS_VARIABLES)
    }
    return kept | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def _isolated_environment() -> dict[str, str]:
    return (
        {name: value for name, value in _user_environment().items() if not name.startswith("GIT_")}
        | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        | {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0"}
        | {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _AUTHOR.items()}
    )


@cache
def _trusted_folders() -> list[str]:
    """The user's `safe.directory` entries, without which git refuses a repository that another account owns."""
    done = _run(["-C", "/", "config", "--get-all", "safe.directory"], _user_environment(), None)
    return os.fsdecode(done.stdout).splitlines()
