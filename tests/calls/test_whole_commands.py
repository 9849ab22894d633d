"""The real command line, broken at seeded points against a server that fails a fifth of its calls."""

import random
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from mcr.records.hashing import digest
from tests.calls.batch_server import BatchServer
from tests.conftest import run_mcr
from tests.model_server import CUT, KEY, RESET, STALL, error
from tests.provider_servers import ClaudeServer, GeminiServer
from tests.synthetic import answer, write_pulls

TASKS, CONCURRENCY = 18, 4
FAULTS = (error(429), error(500, f"no luck with {KEY}"), RESET, STALL, CUT)
ANNOTATE = ("annotate", "--annotator", "openai/m")
REVIEW = ("review", "--reviewer", "openai/m")
JUDGE = ("judge", "--judge", "openai/m")


@pytest.fixture
def server(model_server, mcr):
    write_pulls(Path("pulls"), TASKS, lines=5)
    mcr("crawl", "--from", "pulls")
    mcr("filter")
    shutil.copytree("mcr-work", "unbroken")
    return model_server(answer, BatchServer)


def outputs(folder):
    patterns = ("dataset/*.jsonl", "generated_results/*/*/*.jsonl")
    files = {path.relative_to(folder): path.read_bytes() for each in patterns for path in Path(folder).glob(each)}
    assert files
    return files


def holders_of_key(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def scores(mcr, folder):
    [run] = mcr("score", "--dir", folder, "--json").json["runs"]
    return {name: run[name] for name in ("tp", "fp", "fn", "tasks", "unscored", "failed")}


def start(*arguments):
    command = [sys.executable, "-m", "mcr", *map(str, arguments)]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )


class Saboteur:
    """Fails a fifth of the calls, and sends the running command a signal at a chosen one."""

    def __init__(self, seed):
        self.chance, self.answered, self.stalled = random.Random(seed), Counter(), set()
        self.countdown = 0

    def __call__(self, body):
        self.countdown -= 1
        if self.countdown == 0:
            self.process.send_signal(self.signal)
        fault = self.chance.choice(FAULTS) if self.chance.random() < 0.2 else None
        if fault is STALL and digest(body) not in self.stalled:  # stalling every time is a slow model
            self.stalled.add(digest(body))
            return STALL
        if fault not in (None, STALL):
            return fault
        self.answered[digest(body)] += 1
        return answer(body)

    def interrupt(self, arguments, signal):
        self.countdown, self.signal = self.chance.randrange(6, 14), signal
        self.process = start(*arguments)
        return self.process.communicate()[1], self.process.returncode


def test_a_killed_or_interrupted_command_loses_only_the_calls_in_flight(server, mcr):
    stages = {ANNOTATE: signal.SIGKILL, REVIEW: signal.SIGINT, JUDGE: signal.SIGKILL}
    for stage in stages:
        mcr(*stage, "--dir", "unbroken")
    needed = server.count
    server.reply = saboteur = Saboteur(seed=1)
    for stage, sent in stages.items():
        stderr, status = saboteur.interrupt([*stage, "--concurrency", CONCURRENCY, "--time-limit", 1], sent)
        assert status == (3 if sent == signal.SIGINT else -sent), stderr
        assert "Traceback" not in stderr and KEY not in stderr
        mcr(*stage, "--concurrency", 9, "--time-limit", 1)
    assert needed <= saboteur.answered.total() <= needed + len(stages) * CONCURRENCY
    assert outputs("mcr-work") == outputs("unbroken")
    assert scores(mcr, "mcr-work") == scores(mcr, "unbroken")
    assert not holders_of_key("mcr-work")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_stops_the_calls_and_keeps_what_was_stored(server, mcr):
    def reply(body):
        if server.count == 9:  # from here on, every write fails
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
        return answer(body)

    for folder in ("mcr-work", "unbroken"):
        mcr("annotate", "--annotator", "offline", "--dir", folder)
    server.reply = reply
    process = start(*REVIEW, "--concurrency", CONCURRENCY)
    stderr = process.communicate()[1]
    assert process.returncode == 3 and "Traceback" not in stderr, stderr
    assert server.count <= 9 + CONCURRENCY
    mcr(*REVIEW)
    assert server.count <= TASKS + CONCURRENCY
    server.reply = answer
    mcr(*REVIEW, "--dir", "unbroken")
    assert outputs("mcr-work") == outputs("unbroken")


def test_a_command_killed_while_its_batch_is_out_submits_nothing_twice(server, mcr):
    server.on_poll = lambda: process.kill()
    process = start(*ANNOTATE, "--batch")
    process.communicate()
    server.on_poll = None
    assert process.returncode == -signal.SIGKILL
    mcr(*ANNOTATE, "--batch")
    batched = server.count
    mcr(*ANNOTATE, "--dir", "unbroken")
    assert (len(server.sizes), sum(server.sizes), server.count) == (2, batched, 2 * batched)
    assert outputs("mcr-work") == outputs("unbroken")


def test_a_dry_run_foretells_the_calls_and_a_budget_exits_3(server, mcr):
    mcr("annotate", "--annotator", "offline")
    review = ("review", "--reviewer", "openai/gpt-6-luna", "--json")
    paid = mcr(*review, "--max-cost", 0.004, status=3).json["spend"]["paid"]
    assert 0 < paid["cost"] <= 0.004
    assert mcr(*review, "--dry-run").json["spend"]["remaining"]["calls"] == TASKS - paid["calls"]
    mcr(*review)
    assert server.count == TASKS
    assert mcr(*JUDGE, "--json").json["spend"]["paid"]["calls"] <= TASKS


@pytest.mark.parametrize(("provider", "kind"), [("anthropic", ClaudeServer), ("google", GeminiServer)])
def test_each_provider_serves_in_every_role_and_a_dry_run_foretells_it(server, model_server, mcr, provider, kind):
    other, model = model_server(answer, kind), f"{provider}/m"
    before = sorted(Path("mcr-work").rglob("*.json*"))
    labelling = mcr("annotate", "--annotator", model, "--dry-run", "--json").json["spend"]["remaining"]["calls"]
    assert sorted(Path("mcr-work").rglob("*.json*")) == before
    mcr("annotate", "--annotator", model)
    assert other.count == labelling
    evaluate = ("evaluate", "--reviewer", model, "--judge", model, "--json")
    remaining = mcr(*evaluate, "--dry-run").json["remaining"]["calls"]
    [run] = mcr(*evaluate).json["runs"]
    assert (run["reviewer"], run["tasks"], run["unscored"], run["failed"]) == (model, TASKS, 0, 0)
    assert TASKS < other.count - labelling <= remaining <= 2 * TASKS
    assert (mcr(*evaluate, "--dry-run").json["remaining"]["calls"], server.count) == (0, 0)
    assert not holders_of_key("mcr-work")


def test_a_server_that_hangs_leaves_tasks_unscored_until_it_recovers(server, mcr):
    mcr("annotate", "--annotator", "offline")
    evaluate = ("evaluate", *REVIEW[1:], "--judge", "offline", "--json")
    server.reply = lambda _: STALL
    for _ in range(2):
        [run] = mcr(*evaluate, "--time-limit", 0.1, status=3).json["runs"]
        assert (run["f1"], run["unscored"], run["failed"]) == (None, TASKS, 0)
    server.reply = answer
    [run] = mcr(*evaluate).json["runs"]
    assert (run["unscored"], run["failed"]) == (0, 0)


def test_dask_gives_equal_output_within_one_set_of_limits(server, mcr):
    pytest.importorskip("distributed")
    limited = "".join(f"[roles.{role}]\nparams.max_tokens = 400\n" for role in ("reviewer", "judge"))
    Path("mcr.toml").write_text(f"[prices.m]\ninput = 0\noutput = 1e6\n{limited}")
    for folder in ("mcr-work", "unbroken"):
        mcr("annotate", "--annotator", "offline", "--dir", folder)
    reviews, _ = (mcr(*stage, "--dir", "unbroken", "--json").json["spend"]["paid"] for stage in (REVIEW, JUDGE))
    alone, budget = sorted(server.prompts), reviews["cost"] + 550  # enough for a few verdicts
    server.requests, server.most_in_flight, server.latency = [], 0, 0.2

    on_dask = ("--dask", "local", "--concurrency", 3, "--max-cost", budget, "--json")
    stages = run_mcr("evaluate", *REVIEW[1:], *JUDGE[1:], *on_dask, status=3).json["stages"]
    assert reviews["cost"] < sum(stages[stage]["spend"]["paid"]["cost"] for stage in ("review", "judge")) <= budget
    assert server.most_in_flight == 3  # more than one worker's share
    mcr(*JUDGE)
    assert sorted(server.prompts) == alone
    assert outputs("mcr-work") == outputs("unbroken")
    assert scores(mcr, "mcr-work") == scores(mcr, "unbroken")
    assert not holders_of_key("mcr-work")
