"""Measure the annotators of `mcr mine` against a second model, which has a prompt of its own and sees more code.

    python -m benchmarks.mined_labels REPOSITORY... --annotator PROVIDER/NAME --labeller PROVIDER/NAME [--split dev]

The pairs are a seeded sample of those that reach the annotator. Tune on `dev`: no fix has pairs in both parts.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel
from scipy.stats import binomtest

from mcr.changes.diffs import format_diff, parse_diff
from mcr.models.caller import Caller
from mcr.models.models import Model, resolve_model
from mcr.models.questions import CallError, Question
from mcr.models.session import Calls
from mcr.prompts import compile_template
from mcr.records.hashing import seeded_fraction
from mcr.settings import Settings
from mcr.sources.mining.annotators import MineSettings, PairAnnotator
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, UNJUDGED
from mcr.sources.mining.pairs import BugPair, find_fixes
from mcr.sources.mining.sources import Sources

_NOT_ASKED = ("unreadable", "merge_commit", "too_old", "commit_too_large")
_MOST_CHARACTERS = 40_000


class Label(BaseModel):
    account: str
    verdict: Literal["no_bug", "other_origin", "hidden", "reviewable", "unclear"]


class MeasuredPair(NamedTuple):
    repository: str
    fix: str
    commit: str
    label: str | None
    account: str | None
    model: str
    reasoning: str | None
    offline: str


def wide_diff(history: GitHistory, sha: str, first: str | None) -> str:
    """The blamed file with 20 lines around each change, and the other files with the usual three."""
    [(_, wide)], [(_, usual)] = history.diffs([sha], "--full-index", "-U20"), history.diffs([sha], "--full-index")
    files = [file for file in parse_diff(wide) if file.path == first]
    files += [file for file in parse_diff(usual) if file.path != first]
    return format_diff(files)[:_MOST_CHARACTERS]


def label_prompt(history: GitHistory, pair: BugPair) -> str:
    later_path = next((suspect.place.version.path for suspect in pair.suspects), pair.location.file)
    span = f"{pair.commit.sha}..{pair.fix.parents[0]}"
    return compile_template(Path(__file__).with_suffix(".j2").read_text()).render(
        pair=pair,
        commit_diff=wide_diff(history, pair.commit.sha, pair.location.file),
        between=history.git("log", "-12", "--no-merges", "--format=%cs %s", span, "--", later_path or "."),
        fix_diff=wide_diff(history, pair.fix.sha, later_path),
    )


async def ask_label(model: Model, item: tuple[BugPair, str], caller: Caller) -> tuple[BugPair, Label | None]:
    pair, prompt = item
    try:
        return pair, (await caller.ask(model, Question("label", prompt, Label))).value
    except CallError:
        return pair, None


def measure(path: Path, settings: Settings, options: argparse.Namespace, calls: Calls) -> Iterator[MeasuredPair]:
    history, mining = GitHistory(path), MineSettings.of(settings)
    pairs = [pair for fix in find_fixes(history, Sources(history, ()), mining) for pair in fix.pairs]
    part = [pair for pair in pairs if (seeded_fraction("part", pair.fix.sha) < 0.5) == (options.split == "dev")]
    part.sort(key=lambda pair: seeded_fraction("sample", pair.fix.sha, pair.commit.sha))
    offline = PairAnnotator(mining, None, calls).annotate(history, part).judged
    offline = [each for each in offline if each.outcome not in _NOT_ASKED][: options.pairs]
    sample = [each.pair for each in offline]
    annotator = PairAnnotator(mining, resolve_model(settings, "annotator", options.annotator), calls)
    judged = annotator.annotate(history, sample).judged
    ask = partial(ask_label, resolve_model(settings, "judge", options.labeller))
    labels = dict(calls.map(ask, [(pair, label_prompt(history, pair)) for pair in sample], label="label"))
    for by_rules, (pair, outcome, reasoning, _) in zip(offline, judged, strict=True):
        verdict, account = (label.verdict, label.account) if (label := labels[pair]) else (None, None)
        shas = pair.fix.sha, pair.commit.sha
        yield MeasuredPair(str(path), *shas, verdict, account, outcome, reasoning, by_rules.outcome)


def share(flags: list[bool]) -> str:
    if not flags:
        return "none"
    low, high = binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return f"{sum(flags)}/{len(flags)}, {sum(flags) / len(flags):.0%} ({low:.0%} to {high:.0%})"


def figures(pairs: list[MeasuredPair]) -> dict[str, object]:
    """A pair that the labeller cannot decide counts as not real."""
    done = [pair for pair in pairs if pair.label and pair.model != UNJUDGED]
    found: dict[str, object] = {"pairs": len(done), "unanswered": len(pairs) - len(done)}
    found["labels"] = dict(Counter(pair.label for pair in done))
    for annotator in ("model", "offline"):
        sides = [(getattr(pair, annotator) in (KEPT, DUPLICATE), pair.label == "reviewable") for pair in done]
        found[f"{annotator}_precision"] = share([real for kept, real in sides if kept])
        found[f"{annotator}_recall"] = share([kept for kept, real in sides if real])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--annotator", required=True)
    parser.add_argument("--labeller", required=True)
    parser.add_argument("--split", choices=("dev", "held-out"), default="held-out")
    parser.add_argument("--pairs", type=int, default=20, help="from each repository")
    parser.add_argument("--write-requests", type=Path)
    parser.add_argument("--read-answers", type=Path)
    parser.add_argument("--details", type=Path, help="write each pair's label and outcomes here")
    options = parser.parse_args()
    files = {name: value for name in ("write_requests", "read_answers") if (value := getattr(options, name))}
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(dir=Path(folder), **files)
        with Calls(settings) as calls:
            pairs = [pair for path in options.repositories for pair in measure(path, settings, options, calls)]
    if options.details:
        options.details.write_text("".join(f"{json.dumps(pair._asdict())}\n" for pair in pairs))
    print(json.dumps(figures(pairs), indent=2))


if __name__ == "__main__":
    main()
