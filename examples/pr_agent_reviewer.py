#!/usr/bin/env python3
"""PR-Agent's `review`, through its plain-diff mode. Needs `pr-agent` on PATH; written for version 0.49.

Arguments are PR-Agent's own settings, such as --config.model=NAME. See mcr.toml in this folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

# With a fallback, another model would answer under this one's name. Without the other, an error would exit 0.
SETTINGS = {"CONFIG__FALLBACK_MODELS": "[]", "CONFIG__PROPAGATE_TOOL_ERRORS": "true"}


def main() -> None:
    out = Path(os.environ["RB_OUT"])
    raw = out.with_name("pr-agent.json")
    command = ["pr-agent", "--diff-file", os.environ["RB_DIFF"], "--json-output", str(raw), "review", *sys.argv[1:]]
    if status := subprocess.run(command, env=os.environ | SETTINGS).returncode:
        sys.exit(status)
    result = json.loads(raw.read_text(encoding="utf-8"))
    findings = [
        {
            "file": issue.get("relevant_file", "").strip(),
            "start_line": issue.get("start_line"),
            "end_line": issue.get("end_line"),
            "title": issue.get("issue_header", "").strip(),
            "message": issue.get("issue_content", "").strip(),
        }
        for issue in result["review"].get("key_issues_to_review") or ()
    ]
    tokens = result.get("usage") or {}
    usage = {"input_tokens": tokens.get("prompt_tokens", 0), "output_tokens": tokens.get("completion_tokens", 0)}
    out.write_text(json.dumps({"findings": findings, "usage": usage}))


if __name__ == "__main__":
    main()
