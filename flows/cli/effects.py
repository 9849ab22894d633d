"""Flags that do something only together with others. Typed without those, they are refused.

Variables and mcr.toml serve every command, so they may hold settings that this one does not use. A cap or a permission,
such as --max-cost, is also always accepted: it holds even when nothing comes near it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mcr.errors import McrError
from mcr.settings import Settings
from mcr.settings.base import flag_name
from mcr.settings.github import GitHubSettings, SelectSettings
from mcr.settings.parts import kind_of
from mcr.settings.selection import Selection

_ROLES = ("annotator", "reviewer", "judge", "fixer")
_NO_PROGRAM = {"model", "baseline", "file", "offline"}
_NO_MODEL = {"command", "python", "baseline", "file", "offline"}


class _Need(NamedTuple):
    flags: str
    unmet: bool
    case: str  # This ends the sentence "--flag has no effect ...".
    commands: str = ""  # By default, it applies to every command that has the flag.


def refuse_idle_flags(command: str, settings: Settings, flags: dict[str, Any]) -> None:
    """`flags` has all of the command's flags and arguments, with None or () for those that were not typed."""
    typed = {name for name, value in flags.items() if value or (value is False and name in Settings.model_fields)}
    writes_tables = command == "tables" or ("csv" in flags and (settings.csv or settings.parquet))
    names_splits = writes_tables or (command == "export" and flags["format"].lower() == "huggingface")
    for need in _needs(settings, typed, [role for role in _ROLES if role in flags], names_splits):
        applies = need.unmet and (not need.commands or command in need.commands.split())
        if applies and (idle := next((name for name in need.flags.split() if name in typed), None)):
            raise McrError(f"{flag_name(idle)} has no effect {need.case}")


def _needs(settings: Settings, typed: set[str], roles: list[str], names_splits: bool) -> list[_Need]:
    """`names_splits` says that the output gives each row's split."""
    reviewers = _kinds(settings, ["reviewer"])
    runs_tests = settings.oracle == "tests"
    runs_programs = bool(reviewers - _NO_PROGRAM) or settings.oracle not in ("human", "addressed")
    shows_code = settings.context or any(named.context for named in settings.reviewers.values())
    # With no judge named, the one that ran before is used, and that may be a model.
    may_ask_model = bool(_kinds(settings, roles) - _NO_MODEL) or ("judge" in roles and not settings.judge)
    asks_rulings, may_ask_validator = settings.rule == "reviewbench", settings.annotator != "offline"
    github = " ".join(GitHubSettings.model_fields)
    criteria = " ".join(name for name in SelectSettings.model_fields if name not in GitHubSettings.model_fields)
    return [
        _Need("split_date", settings.split_by != "date", "without --split-by date"),
        _Need(
            "split_by split_seed split_date held_out_share",
            not (settings.split or names_splits),
            "without --split dev or held-out",
        ),
        _Need("split_seed held_out_share", settings.split_by == "date", "with --split-by date, where the day decides"),
        _Need("seed", not settings.limit, "without --limit", "export prompts review grow score compare report tables"),
        _Need("seed", not (settings.limit or settings.until_decided), "without --limit or --until-decided", "evaluate"),
        _Need("task", True, "on work that takes whole pull requests; give --pr", "audit grow annotator export"),
        _Need("task", settings.oracle != "human", "under this oracle, which takes whole pull requests; give --pr"),
        _Need("pr task", settings.until_decided, "with --until-decided, which chooses the pull requests", "evaluate"),
        _Need("rule beta without_own prs_per_day", settings.oracle != "human", "under this oracle", "score compare"),
        _Need("count_taste", not asks_rulings, "without --rule reviewbench", "score compare report evaluate"),
        _Need("local_repo clone", not asks_rulings, "without --rule reviewbench", "judge"),
        _Need("local_repo clone", not may_ask_validator, "unless a model validates", "grow"),
        _Need("judge", runs_tests, "with --oracle tests", "score compare"),
        _Need(criteria, bool(settings.repo or settings.repo_file), "on repositories that you name", "build crawl"),
        _Need(f"{criteria} {github} bot_reviews", bool(settings.from_), "with --from", "build crawl"),
        _Need(
            "require_merged require_code max_lines max_initial_commits require_reviewer require_revision bots",
            bool(settings.from_),
            "on reading a folder; give it to `mcr filter`, or use build",
            "crawl",
        ),
        _Need("github_app_key_file github_app_installation", not settings.github_app_id, "without --github-app-id"),
        _Need(
            "max_fix_lines fix_pattern skip_path local_repo clone",
            not settings.drop_blamed,
            "without --drop-blamed",
            "build filter",
        ),
        _Need("margin", not settings.until_decided, "without --until-decided", "evaluate"),
        _Need("clone_url", not settings.clone, "without --clone"),
        _Need("batch_tokens", not settings.batch, "without --batch"),
        _Need("batch write_requests read_answers", not may_ask_model, "unless a model has a role"),
        _Need("repeats retry_failed", not reviewers and "model_dir" not in typed, "without --reviewer"),
        _Need("history", not reviewers and "model_dir" not in typed, "without --reviewer", "evaluate"),
        _Need("context", not reviewers - _NO_MODEL, "unless a reviewer is a model"),
        _Need(
            "pass_env all_lines command_wrapper sandbox_memory sandbox_mount sandbox_command",
            not runs_programs,
            "without a command:CMD reviewer or --oracle tests",
        ),
        _Need(
            "local_repo clone",
            not (runs_programs or shows_code or settings.oracle != "human" or (asks_rulings and "judge" in roles)),
            "without --context or a command:CMD reviewer",
            "review evaluate",
        ),
        _Need(
            "annotator fixer fixer_calls tests test_tries test_time_limit setup_time_limit sandbox_workers",
            not runs_tests,
            "without --oracle tests",
            "evaluate",
        ),
        _Need("bots", settings.oracle != "addressed", "without --oracle addressed", "evaluate"),
        _Need("dataset", "path" in typed, "beside PATH; give one of the two", "check"),
        _Need("dataset", "labels" in typed, "beside --labels; give one of the two", "annotator"),
        _Need(
            " ".join([*Selection.model_fields, "labeller", "settle", "port"]),
            bool(typed & {"status", "publish"}),
            "with --status or --publish, which open no page and cover the whole dataset",
            "audit",
        ),
    ]


def _kinds(settings: Settings, roles: Iterable[str]) -> set[str]:
    """The kinds of part that play these roles."""
    names = [name for role in roles if (given := getattr(settings, role)) for name in _listed(given)]
    return {kind_of(settings.reviewers[name].model if name in settings.reviewers else name) for name in names}


def _listed(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given
