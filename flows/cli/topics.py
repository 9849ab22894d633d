"""What the help shows first: the commands by job, each command's common flags and examples, and the flags by topic."""

from typing import NamedTuple

JOBS = {
    "Get started": "demo status doctor",
    "Make a dataset": "build mine import",
    "Score reviewers": "evaluate score compare report runs",
    "Check and improve the labels": "check audit calibrate grow",
    "Run one stage of build": "select crawl filter annotate",
    "Run one stage of evaluate": "prompts review judge",
    "Share and maintain": "export release verify changes remove serve approve",
}

# Each names settings, whole sections, and commands' own flags. A flag goes by its own name before its section's.
TOPICS = {
    "Pull requests to read": "SavedSourceSettings CrawlSettings",
    "Who does the work": "reviewer annotator judge oracle models model_name model_dir",
    "What to cover": "dataset Selection only_history",
    "Searching GitHub": "SelectSettings",
    "Filters": "FilterSettings drop_blamed",
    "Bugs in git history": "BlameFilterSettings MiningSettings",
    "Labelling": "AnnotationSettings",
    "What a prompt holds": "ReviewSettings PromptSettings context local_repo clone clone_url",
    "Programs and their sandbox": "CommandSettings",
    "Executable tests": "OracleSettings",
    "Scores": "ScoreSettings",
    "Cost and model calls": "CallSettings RaceSettings RedoSettings retry_failed",
    "Connections": "github_url github_app_id github_app_key_file github_app_installation ca_bundle",
    "Output": "ReportSettings output copy_to as_json",
    "Workspace and help": "dir config help help_all",
}


class CommandHelp(NamedTuple):
    common: str | None  # --help shows these flags beside --dir and --json. None means all of them.
    examples: tuple[str, ...]


def _usage(common: str | None, *examples: str) -> CommandHelp:
    return CommandHelp(common, examples)


_COST = "dry_run max_cost batch"
USAGE = {
    "annotate": _usage(f"annotator language vote redo {_COST}", "mcr annotate --annotator openai/NAME --dry-run"),
    "approve": _usage(None, "mcr approve mcr.toml"),
    "audit": _usage("dataset language limit labeller status publish settle", "mcr audit", "mcr audit --publish"),
    "build": _usage(
        f"repo from_ language since max_prs annotator {_COST}",
        "mcr build --repo pallets/flask --max-prs 50 --annotator openai/NAME --max-cost 10",
        "mcr build --from saved-pulls --annotator offline",
    ),
    "calibrate annotator": _usage(
        f"annotator labels from_ dataset limit {_COST}", "mcr calibrate annotator --annotator openai/NAME --limit 20"
    ),
    "calibrate judge": _usage(
        f"judge against gaming dataset limit {_COST}", "mcr calibrate judge --judge openai/NAME --against audit"
    ),
    "changes": _usage(None, "mcr changes 1 2"),
    "check": _usage(None, "mcr check"),
    "compare": _usage(
        "fail_if_worse dataset language split judge oracle rule",
        "mcr compare openai/NAME openai/OTHER",
        "mcr compare my-bot@v1 my-bot --fail-if-worse",
    ),
    "crawl": _usage(
        "repo repo_file from_ language since until max_prs bot_reviews", "mcr crawl --repo pallets/flask --max-prs 50"
    ),
    "demo": _usage(None, "mcr demo"),
    "doctor": _usage(
        "repo from_ annotator reviewer judge oracle", "mcr doctor --reviewer openai/OTHER --judge openai/NAME"
    ),
    "evaluate": _usage(
        f"reviewer judge dataset language limit history until_decided {_COST}",
        "mcr evaluate --reviewer openai/NAME --reviewer openai/OTHER --judge openai/NAME --dry-run",
        "mcr evaluate --reviewer 'command:python my_bot.py' --judge offline --limit 20",
    ),
    "export": _usage("dataset language split limit anonymise", "mcr export mcr-bench exported"),
    "filter": _usage(
        "language max_lines max_initial_commits require_merged require_revision bots undated_text",
        "mcr filter --max-lines 800",
    ),
    "grow": _usage(f"annotator reviewer judge dataset count_taste {_COST}", "mcr grow --annotator openai/NAME"),
    "import": _usage(None, "mcr import mcr-bench MCR-Bench/dataset"),
    "judge": _usage(f"judge reviewer dataset language limit {_COST}", "mcr judge --judge openai/NAME --max-cost 5"),
    "mine": _usage(f"annotator dataset since controls fix_pattern {_COST}", "mcr mine ../my-repo --annotator offline"),
    "prompts": _usage("dataset language limit history max_prompt_tokens", "mcr prompts --limit 5"),
    "release": _usage("dataset reviewer judge rule", "mcr release first-results"),
    "remove": _usage(None, "mcr remove 'pallets/flask#5000'", "mcr remove pallets/flask --yes"),
    "report": _usage("dataset reviewer judge oracle language output markdown csv", "mcr report --csv"),
    "review": _usage(
        f"reviewer dataset language limit history repeats {_COST}", "mcr review --reviewer openai/OTHER --limit 20"
    ),
    "runs": _usage(None, "mcr runs", "mcr runs rename file:answers.jsonl my-bot"),
    "score": _usage("dataset reviewer judge oracle language split rule beta", "mcr score --language python"),
    "select": _usage("language top_n stars_over prs_over licenses", "mcr select --language python --top-n 10"),
    "serve": _usage("port timezone work_pool repo annotator reviewer judge", "mcr serve --port 4200"),
    "status": _usage(None, "mcr status --dir my-work"),
    "verify": _usage(None, "mcr verify first-results"),
}
