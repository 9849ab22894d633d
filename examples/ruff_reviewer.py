#!/usr/bin/env python3
"""A linter baseline: ruff's findings on the lines that a change adds. Needs ruff on PATH, and a checkout.

    mcr evaluate --reviewer 'command:python examples/ruff_reviewer.py' --clone --judge offline

Further arguments go to `ruff check`, in place of the default rules.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

DEFAULT_RULES = ["--isolated", "--select", "E4,E7,E9,F,B,PLE"]


def added_lines(diff: str) -> dict[str, set[int]]:
    added: dict[str, set[int]] = {}
    for section in re.split(r"(?m)^diff --git ", diff)[1:]:
        header, *hunks = re.split(r"(?m)^@@ -[\d,]+ \+(\d+).*\n", section)
        if name := re.search(r'(?m)^\+\+\+ "?b/(.+?)"?\t?$', header):
            for start, body in zip(hunks[::2], hunks[1::2], strict=True):
                lines = enumerate((line for line in body.split("\n") if line[:1] not in ("-", "\\")), int(start))
                added.setdefault(name[1], set()).update(number for number, line in lines if line.startswith("+"))
    return added


def main() -> None:
    if not Path(".git").exists():
        sys.exit("ruff needs whole files; give mcr --local-repo or --clone")
    added = added_lines(Path(os.environ["RB_DIFF"]).read_bytes().decode())
    files = [name for name in added if name.endswith((".py", ".pyi")) and Path(name).is_file()]
    findings = []
    for name in files:
        ruff = ["ruff", "check", *(sys.argv[1:] or DEFAULT_RULES), "--no-fix", "--exit-zero", "--output-format=json"]
        for problem in json.loads(subprocess.run([*ruff, "--", name], stdout=subprocess.PIPE, check=True).stdout):
            start, end = problem["location"]["row"], problem["end_location"]["row"]
            if added[name].intersection(range(start, end + 1)):
                message = f"{problem['message']} ({problem['code'] or 'syntax error'})"
                place = {"file": name, "start_line": start, "end_line": end}
                findings.append(place | {"message": message, "rule": problem["code"]})
    Path(os.environ["RB_OUT"]).write_text(json.dumps({"findings": findings, "usage": {"cost": 0}}))


if __name__ == "__main__":
    main()
