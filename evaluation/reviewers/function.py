"""A Python function as the reviewer.

One that is passed to `evaluate` is already part of the user's program, and runs there. One that is named, as
`python:MODULE:FUNCTION`, is never imported by us: it runs in the sandbox, as a command does.
"""

import asyncio
import logging
import os
import re
import shlex
import sys
import time
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TypeVar

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.reviewers.command import command_reviewer
from mcr.evaluation.reviewers.command_line import DEFAULT_TIME_LIMIT, CommandLine
from mcr.evaluation.reviewers.confinement import answers_for
from mcr.evaluation.reviewers.function_call import NotFindings, ReviewFunction, call
from mcr.evaluation.reviewers.function_version import function_version
from mcr.evaluation.reviewers.protocol import Reviewer, ReviewerSettings
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.programs.installations import mcr_folders
from mcr.programs.mentions import Mentions
from mcr.programs.program_files import ProgramFinder
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import Task
from mcr.settings.parts import own_name
from mcr.settings.reviewing import PassedFunction, ReviewSettings
from mcr.storage.files import write_text
from mcr.storage.masking import is_secret_name, masked_output, replacements
from mcr.storage.workspace import folder_name

S = TypeVar("S", bound=ReviewSettings)
Given = str | ReviewFunction
Reviewers = Given | Iterable[Given] | Mapping[str, ReviewFunction]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FunctionReviewer:
    identity: Identity
    function: ReviewFunction
    time_limit: float
    logs: Path

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review:
        started, limit = time.monotonic(), asyncio.timeout(self.time_limit)
        try:
            async with limit:
                review = Review(findings=await call(self.function, task))
        except NotFindings as error:
            review = Review(status="failed", reason=str(error))
        except (Exception, SystemExit) as error:
            masks = replacements({name: value for name, value in os.environ.items() if is_secret_name(name)})
            cause = f"it raised {type(error).__name__}: {masked_output(str(error), masks)[:300]}"
            review = Review.possible_outage(
                f"it ran past the time limit of {self.time_limit:g} s" if limit.expired() else cause
            )
            log_file = self.logs / f"{folder_name(task.task_id)}{f'.{repeat + 1}' if repeat else ''}.log"
            write_text(log_file, masked_output(traceback.format_exc(), masks), durable=False)
        if review.status != "ok":
            log.warning("%s gave no review of %s: %s", self.identity.name, task.task_id, review.reason)
        return review.replace(usage=Usage(seconds=time.monotonic() - started))


def with_functions(settings: S, reviewers: Reviewers, version: str | None = None) -> S:
    """Settings that choose these reviewers. A function goes by its own name, unless a mapping gives it one."""
    listed = [reviewers] if isinstance(reviewers, str) or callable(reviewers) else reviewers
    named = listed.items() if isinstance(listed, Mapping) else ((_name_of(each), each) for each in listed)
    specs: list[str] = []
    functions = dict(settings.functions)
    for name, given in named:
        if not isinstance(given, str):
            if not callable(given):
                raise McrError(f"a reviewer is a name or a function of a task, not {type(given).__name__}")
            if not name or name in specs or name in settings.reviewers:
                problem = f"two reviewers are named {name!r}" if name else "a lambda has no name"
                raise McrError(f"{problem}; name each function, as in reviewer={{'strict': function}}")
            try:
                functions[own_name(name)] = PassedFunction(given, version)
            except ValueError as error:
                raise McrError(str(error)) from None
        elif name != given:
            raise McrError(f"{name!r} is not a function; a [reviewers.NAME] table of mcr.toml names other reviewers")
        specs.append(name)
    return settings.replace(reviewer=tuple(specs), functions=functions)


def _name_of(given: Given) -> str:
    function = getattr(given, "func", given)  # A partial holds its function in `func`.
    name = given if isinstance(given, str) else getattr(function, "__name__", type(function).__name__)
    return "" if name == "<lambda>" else name


def function_reviewer(name: str, passed: PassedFunction, settings: ReviewerSettings, dataset: Dataset) -> Reviewer:
    """A version that the user gives takes the place of the one that we work out."""
    identity = Identity(name=name, settings={"version": passed.version})
    if passed.version is None:
        code = function_version(passed.function, answers_for(settings, dataset, CodeSource()))
        identity = Identity(name=name, settings={"function": code})
    logs = settings.dir.absolute() / "logs" / folder_name(name)
    return FunctionReviewer(identity, passed.function, settings.time_limit or DEFAULT_TIME_LIMIT, logs)


@dataclass(frozen=True)
class _FunctionLine(CommandLine):
    module: str = ""
    roots: tuple[Path, ...] = ()

    def add_to(self, finder: ProgramFinder) -> None:
        finder.add_import_roots(self.roots)
        finder.add_named(Path(sys.executable))
        finder.add_mentions(Mentions(modules={"mcr", self.module}), Path.cwd())


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Reviewer:
    module, _, function = argument.strip().rpartition(":")
    is_file = module.endswith(".py")
    if not (re.fullmatch(r"[\w.]+", function) and (is_file or re.fullmatch(r"\w+(\.\w+)*", module))):
        raise McrError(f"python:{argument} names no function; write python:MODULE:FUNCTION, as in python:my_bot:review")
    own = [Path(each).resolve() for each in sys.path if not each.startswith((sys.prefix, sys.base_prefix))]
    roots = tuple(dict.fromkeys([Path(module).expanduser().resolve().parent if is_file else Path.cwd(), *own]))
    module = Path(module).stem if is_file else module
    _check_defined(module, function, roots)
    path = os.pathsep.join(map(str, [*roots, mcr_folders()[0].parent]))
    # With -P, nothing in the checkout can take the place of a module.
    words = [sys.executable, "-P", "-m", call.__module__, f"{module}:{function}", str(Path.cwd())]
    text = f"PYTHONPATH={shlex.quote(path)} {shlex.join(words)}"
    line = _FunctionLine(text, argument.strip(), {}, module=module, roots=roots)
    return command_reviewer(name, line, settings, dataset)


def _check_defined(module: str, function: str, roots: Iterable[Path]) -> None:
    """Reads only the module's text, since importing it would run it outside the sandbox."""
    top, *inner = module.split(".")
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(top, [*map(str, roots), *sys.path])
    spec = spec or next(filter(None, (finder.find_spec(top, None) for finder in sys.meta_path)), None)
    for part in inner:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is None:
        raise McrError(f"no module {module!r} is in {Path.cwd()} or is installed")
    if spec.origin and spec.origin.endswith(".py"):
        source = Path(spec.origin).read_text("utf-8", "replace")
        if not re.search(rf"\b{function.partition('.')[0]}\b|import \*|__getattr__", source):
            raise McrError(
                f"{spec.origin}: {unknown('function', function, re.findall('(?m)^(?:async )?def ([^(]+)', source))}"
            )
