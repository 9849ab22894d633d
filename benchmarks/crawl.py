"""Count the requests that a crawl and a refresh make of a stand-in GitHub that serves saved pull requests."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent))

from mcr.settings import Settings
from mcr.sources.github.crawling import crawl_github
from tests.github_stand_in import StandIn


def measure(pulls: Path, folder: Path, bot_reviews: bool) -> dict[str, Any]:
    with StandIn(pulls) as github:
        os.environ.update(github.env, no_proxy="127.0.0.1")
        names = tuple(repository.name for repository in github.repositories.values())
        if not names:
            sys.exit(f"{pulls}: holds no OWNER__NAME/NUMBER.json files")
        settings = Settings(dir=folder, repo=names, github_url=github.url, bot_reviews=bot_reviews)
        start = time.perf_counter()
        first = crawl_github(settings)
        seconds = time.perf_counter() - start
        requests, github.requests = github.requests, []
        refresh = crawl_github(settings)
    if first.exit_status or refresh.exit_status:
        sys.exit(f"The crawl did not finish:\n{first.markdown()}")
    kept = sum(repository.kept for repository in first.repositories)
    return {
        "requests_per_kept_pr": round(len(requests) / kept, 2) if kept else None,
        "refresh_requests_per_repo": round(len(github.requests) / len(names), 2),
        "points_per_kept_pr": round(sum(request.points for request in requests) / kept, 2) if kept else None,
        "repositories": len(names),
        "prs": sum(len(repository.pulls) for repository in github.repositories.values()),
        "kept_prs": kept,
        "requests": len(requests),
        "requests_by_kind": Counter(request.kind for request in requests),
        "seconds": round(seconds, 1),
        "server": "stand-in",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=Path, required=True, help="a folder of saved pull requests")
    parser.add_argument("--bot-reviews", action="store_true", help="also fetch the diffs that bots commented on")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(arguments.pulls, Path(folder), arguments.bot_reviews)
    print(json.dumps(figures) if arguments.json else "\n".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
