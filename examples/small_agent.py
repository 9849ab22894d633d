#!/usr/bin/env python3
"""A small reviewing agent: a model that can read and search the checkout before it reports. Needs `openai`.

    mcr evaluate --reviewer 'command:python examples/small_agent.py MODEL' --pass-env OPENAI_API_KEY --clone ...

It calls the Responses API, which current models need for tool calls. Its tools read through git, so text in a pull
request cannot steer it to a file outside the checkout.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI

MOST_STEPS = 20
LINES_AT_A_TIME = 300
INSTRUCTIONS = """You can look at the repository with the tools. Check each suspicion against the code around the change
and against its callers. Then call `report` once, in place of the JSON reply that the task asks for."""

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def shape(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


STATE = {"type": "string", "enum": ["New", "Open", "Resolved", "Reopened"]}
FINDING = shape(file=TEXT, start_line=NUMBER, end_line=NUMBER, message=TEXT, state=STATE)
TOOLS: Any = [
    {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": True}
    for name, description, parameters in [
        ("read", f"Show {LINES_AT_A_TIME} lines of a file.", shape(path=TEXT, first_line=NUMBER)),
        ("search", "List the lines of the repository that hold this exact text.", shape(text=TEXT)),
        ("report", "Give the findings, and finish.", shape(findings={"type": "array", "items": FINDING})),
    ]
]


def git(*arguments: str) -> list[str]:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    return (done.stdout or done.stderr or "Nothing found.").split("\n")


def use_tool(name: str, arguments: dict[str, Any]) -> str:
    if name == "search":
        lines = git("grep", "-nIF", "-e", arguments["text"])
    else:
        numbered = [f"{number}: {line}" for number, line in enumerate(git("show", f"HEAD:{arguments['path']}"), 1)]
        lines = numbered[max(0, arguments.get("first_line", 1) - 1) :]
    return "\n".join(line[:300] for line in lines[:LINES_AT_A_TIME])


def review(model: str, prompt: str) -> dict[str, Any]:
    client = OpenAI(base_url=os.environ.get("RB_MODEL_BASE_URL"), max_retries=6)
    items: list[Any] = [{"role": "user", "content": prompt}]
    usage = {"input_tokens": 0, "output_tokens": 0}
    for step in range(1, MOST_STEPS + 1):
        choice: Any = "required" if step < MOST_STEPS else {"type": "function", "name": "report"}
        reply = client.responses.create(
            model=model, instructions=INSTRUCTIONS, input=items, tools=TOOLS, tool_choice=choice
        )
        if reply.usage:
            usage["input_tokens"] += reply.usage.input_tokens
            usage["output_tokens"] += reply.usage.output_tokens
        items += [item.to_dict() for item in reply.output]  # The model needs its reasoning back with its calls.
        for call in (item for item in reply.output if item.type == "function_call"):
            print(call.name, call.arguments, flush=True)  # This goes into the task's log.
            try:
                arguments = json.loads(call.arguments)
                if call.name == "report":
                    return {"findings": arguments["findings"], "usage": usage}
                result = use_tool(call.name, arguments)
            except (ValueError, KeyError, TypeError) as error:
                result = f"Bad arguments: {error!r}"
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    sys.exit("the model gave no report")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: small_agent.py MODEL")
    task = Path(os.environ["MCR_PROMPT_FILE"]).read_text(encoding="utf-8")
    Path(os.environ["RB_OUT"]).write_text(json.dumps(review(sys.argv[1], task)))
