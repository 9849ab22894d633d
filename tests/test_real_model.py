"""Opt-in: all three roles against llama.cpp's server, for which a tiny model will do."""

import os
from pathlib import Path

import pytest

from tests.conftest import write_approved
from tests.stories import reviewed_once

URL, NAME = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL_NAME", "tiny")


@pytest.mark.skipif(not URL, reason="set REAL_MODEL_URL to the /v1 address of a local llama.cpp server")
def test_each_role_gets_an_answer_that_it_can_read(mcr):
    # A tiny model never ends a list by itself, so llama.cpp is told to. This tests the protocol, and no label.
    closing = 'logit_bias = [["]", 30]]'
    role = f'base_url = "{URL}"\nparams = {{max_tokens = 200, temperature = 0, {closing}}}\n'
    roles = "".join(f"[roles.{name}]\n{role}" for name in ("annotator", "reviewer", "judge"))
    write_approved(f"concurrency = 1\nmax_prompt_tokens = 6000\n{roles}")
    reviewed_once().save(Path("saved"))
    mcr("crawl", "--from", "saved")
    mcr("filter")
    model = f"openai/{NAME}"
    annotated = mcr("annotate", "--model", model, "--json").json
    assert annotated["tasks"] == 2
    # A tiny model's labels and findings may be empty, and then the judge would not be asked.
    mcr("annotate", "--model", "offline")
    reviewed = mcr("review", "--model", model, "--model", "baseline:answer-key", "--json").json
    assert reviewed["runs"][0]["failed"] == 0
    judged = mcr("judge", "--model", model, "--reviewer", "baseline:answer-key", "--json").json
    for stage in (annotated, reviewed, judged):
        assert stage["spend"]["stages"][0]["paid"]["output_tokens"] > 0
