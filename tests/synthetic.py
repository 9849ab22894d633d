"""Made-up pull requests of a realistic size, and a stand-in model that answers every role about them."""

import hashlib
import json
import random
import re
from pathlib import Path
from typing import Any

from tests.model_server import prompt_of

SUFFIXES = (".py", ".java", ".js", ".ts", ".cs")
PULLS_IN_A_REPOSITORY = 50
_WORDS = ("buffer", "cache", "client", "config", "cursor", "index", "limit", "offset", "owner", "queue", "retry", "row")
_FAULTS = ("is never closed", "can be null here", "is off by one", "needs a test", "is read before the lock is taken")


def write_pulls(folder: Path, tasks: int, lines: int = 150) -> None:
    """Saved pull requests of two or three rounds, with exactly this many rounds in all. Each adds `lines` lines."""
    number = 0
    while tasks:
        rounds = 2 if tasks in (2, 4) else 3
        tasks, number = tasks - rounds, number + 1
        path = folder / f"acme__shop{number // PULLS_IN_A_REPOSITORY}" / f"{number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(_pull(number, rounds, lines)))


def _pull(number: int, rounds: int, lines: int) -> dict[str, Any]:
    chance = random.Random(number)
    path = f"src/module{number}{SUFFIXES[number % len(SUFFIXES)]}"
    code = [_statement(chance) for _ in range(lines)]
    base, *heads = (hashlib.sha1(f"{number} {step}".encode()).hexdigest() for step in range(rounds + 1))
    saved: dict[str, Any] = {"commits": [], "compare": {}, "review_comments": []}
    for day, (parent, head) in enumerate(zip([base, *heads], heads, strict=False), 1):
        commit = {"message": f"Step {day}", "committer": {"date": f"2024-01-0{day}T09:00:00Z"}}
        saved["commits"].append({"sha": head, "commit": commit, "parents": [{"sha": parent}]})
        file = {"filename": path, "status": "added", "additions": lines, "patch": _patch(code)}
        saved["compare"][head] = {"merge_base_commit": {"sha": base}, "files": [file]}
        for line in chance.sample(range(1, lines + 1), 2) if day < rounds else ():
            comment = {
                "id": 100 * number + len(saved["review_comments"]),
                "user": {"login": "reviewer", "type": "User"},
                "body": f"`{code[line - 1].split()[0]}` {chance.choice(_FAULTS)}. Please fix this.",
                "created_at": f"2024-01-0{day}T12:00:00Z",
            }
            place = {"path": path, "original_commit_id": head, "original_line": line, "diff_hunk": _patch(code[:line])}
            saved["review_comments"].append(comment | place)
            code[line - 1] = _statement(chance)
    saved["pull"] = {
        "number": number,
        "title": f"Add module {number}",
        "body": " ".join(chance.choices(_WORDS, k=60)),
        "user": {"login": "author", "type": "User"},
        "head": {"sha": heads[-1]},
        "created_at": "2024-01-01T10:00:00Z",
        "merged_at": "2024-01-09T00:00:00Z",
    }
    return saved


def _statement(chance: random.Random) -> str:
    return "    {}_{} = {}.update_{}({}_size, {}_count, {}={});".format(*chance.choices(_WORDS, k=8))


def _patch(code: list[str]) -> str:
    return f"@@ -0,0 +1,{len(code)} @@\n" + "\n".join(f"+{line}" for line in code)


def answer(body: dict[str, Any]) -> dict[str, Any]:
    """Depends on the request alone, so equal runs get equal replies."""
    prompt = prompt_of(body)
    fields = body["response_format"]["json_schema"]["schema"]["properties"]
    mark = hashlib.sha1(prompt.encode()).hexdigest()[:8]
    if "comments" in fields.get("defects", {}).get("items", {}).get("properties", {}):
        found = {"category": "F.2", "severity": "Normal", "file": None, "lines": None}
        comments = map(int, re.findall(r"^Comment (\d+),", prompt, re.MULTILINE))
        return {"defects": [found | _words(f"{mark} {each}") | {"comments": [each]} for each in comments]}
    if "candidate_1" in fields:
        link = {"reasoning": "The last push mends it.", "same_as": None, "absent_in_rounds": [3]}
        return dict.fromkeys(fields, link)
    if "matches" in fields:
        return {
            "matches": [{"defect": 1, "finding": 1, "reason": "Both name it.", "confidence": "high"}],
            "repeats": [],
        }
    state = {"previous_state": "NotPresent", "current_state": "New", "transition_reason": "First seen."}
    reported = {"state_transition": state, "location": {"file": "src/module.py", "lines": "1"}}
    return {"defects": [reported | _words(f"{mark} {each}") | {"defect_id": f"DEFECT-{each}"} for each in (1, 2, 3)]}


def _words(name: str) -> dict[str, str]:
    return {"title": f"Problem {name}", "description": f"Value {name} is used before it has been checked. " * 4}
