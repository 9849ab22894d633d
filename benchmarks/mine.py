"""Time `mcr mine`, and its SZZ beside PyDriller's on the same fixes and files.

    pip install pydriller
    python -m benchmarks.mine [REPOSITORY] [--json]

With no repository, it generates a history of 10,000 commits.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcr.programs.git import git
from mcr.settings.mining import FixSettings
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.pairs import find_fixes
from mcr.sources.mining.sources import Sources

Figures = dict[str, float]


def generate(repository: Path, commits: int) -> None:
    """100 files of 300 lines. Each commit edits one or two, and one in six is a fix."""
    chance = random.Random(0)
    files = {f"src/part_{n}.py": [f"value_{n}_{line} = compute({line})\n" for line in range(300)] for n in range(100)}
    stream = []
    for number in range(commits):
        message = f"Fix the total of case {number}" if number % 6 == 5 else f"Handle case {number}"
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {1_600_000_000 + 3600 * number} +0000\n")
        stream.append(f"data {len(message)}\n{message}\n")
        for path in chance.sample(sorted(files), chance.randint(1, 2)) if number else files:
            at = chance.randrange(len(files[path]))
            files[path][at : at + 2] = [f"case_{number}_{n} = compute({at})\n" for n in range(chance.randint(1, 4))]
            text = "".join(files[path])
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    repository.mkdir()
    git(repository, "init", "--bare", "--initial-branch=main")
    git(repository, "fast-import", "--quiet", input="".join(stream))
    git(repository, "repack", "-adf", "--quiet")


@contextmanager
def timed(figures: Figures, name: str) -> Iterator[None]:
    """CPU time includes git's. It is given too because mcr runs several git processes at once."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    figures[f"{name}_seconds"] = round(time.perf_counter() - wall, 2)
    figures[f"{name}_cpu_seconds"] = round(sum(os.times()[:4]) - cpu, 2)


def pydriller_pairs(repository: Path, files_of: dict[str, set[str]]) -> set[tuple[str, str]]:
    from pydriller import Git

    driller, pairs = Git(str(repository)), set()
    for sha, paths in files_of.items():
        commit = driller.get_commit(sha)
        for file in commit.modified_files:
            if (file.new_path or file.old_path) in paths and file.deleted_lines:
                blamed = driller.get_commits_last_modified_lines(commit, file)
                pairs |= {(sha, culprit) for culprits in blamed.values() for culprit in culprits}
    driller.clear()
    return pairs


def measure(repository: Path, workspace: Path) -> Figures:
    figures: Figures = {}
    command = [sys.executable, "-m", "mcr", "mine", str(repository), "--model", "offline", "--dir", str(workspace)]
    with timed(figures, "whole_command"):
        summary = json.loads(subprocess.run([*command, "--json"], check=True, capture_output=True).stdout)
    with timed(figures, "mcr_szz"):
        history = GitHistory(repository)
        sources = Sources(history, ())
        fixes = [fix for fix in find_fixes(history, sources, FixSettings()) if fix.pairs]
    # Off the clock, PyDriller is told which fixes and files to blame.
    diffs = sources.read(fix.commit.sha for fix in fixes)
    files_of = {sha: {change.path for change in code} for sha, _, code in diffs}
    with timed(figures, "pydriller_szz"):
        theirs = pydriller_pairs(repository, files_of)
    pairs = (pair for fix in fixes for pair in fix.pairs)
    ours = {(pair.fix.sha, pair.commit.sha) for pair in pairs if not (pair.omission or pair.named)}
    return figures | {
        "speedup": round(figures["pydriller_szz_seconds"] / figures["mcr_szz_seconds"], 1),
        "cpu_speedup": round(figures["pydriller_szz_cpu_seconds"] / figures["mcr_szz_cpu_seconds"], 1),
        "commits": summary["commits"],
        "fixes_blamed": len(fixes),
        "defects": summary["defects"],
        "mcr_pairs": len(ours),
        "pydriller_pairs": len(theirs),
        "shared_pairs": len(ours & theirs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", nargs="?", type=Path)
    parser.add_argument("--commits", type=int, default=10_000, help="of the generated history")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repository = Path(folder, "history.git")
        if options.repository:  # a copy, because PyDriller writes to a repository's config
            git(Path(folder), "clone", "--bare", "--quiet", options.repository.resolve(), repository)
        else:
            generate(repository, options.commits)
        figures = measure(repository, Path(folder, "workspace"))
    print(json.dumps(figures) if options.json else "\n".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
