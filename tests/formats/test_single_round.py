import json
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from tests.builders import finding, store_reviews

URL = "https://github.com/acme/shop/pull/1"


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content, indent=1))


def write_martian(judge="first", **changes):
    comments = [{"comment": text, "severity": "high"} for text in ("Leaks a socket", "Misspelt name")]
    write("m/golden_comments/shop.json", [{"url": URL, "pr_title": "Sum", "comments": comments}])
    candidates = [{"text": text} for text in ("The socket may leak", "Socket is never closed", "Too slow")]
    write(f"m/results/{judge}/candidates.json", {URL: {"tool": candidates}})
    found = {"golden_comment": "Leaks a socket", "matched_candidate": "Socket is never closed", "confidence": 0.9}
    evaluation = {
        "true_positives": [found],
        "false_positives": [{"candidate": "Too slow"}],
        "false_negatives": [{"golden_comment": "Misspelt name"}],
    }
    write(f"m/results/{judge}/evaluations.json", {URL: {"tool": evaluation | changes}})


def counts(mcr, rule):
    [run] = mcr("score", "--rule", rule, "--json", status=None).json["runs"]
    return run["tp"], run["fp"], run["fn"], run["unscored"]


@pytest.mark.parametrize("judge", ["anthropic_claude-opus-4-5-20251101", "openai_gpt-5.2"])
def test_martians_published_rows_are_reproduced(shared_data, mcr, judge):
    imported = mcr("import", "martian", shared_data / "martian", "--verdicts", judge, "--json").json
    assert (imported["tasks"], imported["defects"]) == (50, 137)
    dashboard = json.loads((shared_data / "martian" / "analysis" / "benchmark_dashboard.json").read_text())
    ours = {
        run["reviewer"]: {rate: round(100 * run[rate], 1) for rate in ("precision", "recall", "f1")}
        | {"tp": run["tp"], "fp": run["fp"], "fn": run["fn"], "num_prs": run["tasks"]}
        for run in mcr("score", "--rule", "martian", "--json").json["runs"]
    }
    assert len(ours) == 12
    assert ours == dashboard["models"][judge]["overall_metrics"]


def test_a_displaced_candidate_is_a_duplicate_and_no_false_alarm(mcr):
    write_martian()
    mcr("import", "martian", "m", "--verdicts", "first")
    assert (counts(mcr, "martian"), counts(mcr, "micro")) == ((1, 1, 1, 0), (1, 2, 1, 0))


@pytest.mark.parametrize("changes", [{"errors_count": 1}, {"skipped": True}, {"false_negatives": []}])
def test_what_the_recorded_judge_did_not_judge_is_unscored(mcr, changes):
    write_martian(**changes)
    mcr("import", "martian", "m", "--verdicts", "first")
    assert counts(mcr, "martian") == (0, 0, 0, 1)
    assert "imported judge" in mcr("judge", status=3).stdout


def test_two_judges_findings_are_never_mixed(mcr):
    write_martian("first")
    write_martian("second")
    assert "did you mean 'first'" in mcr("import", "martian", "m", "--verdicts", "frist", status=2).stderr
    mcr("import", "martian", "m/golden_comments/shop.json", "--verdicts", "first")
    assert "--dataset" in mcr("import", "martian", "m", "--verdicts", "second", status=2).stderr
    mcr("import", "martian", "m", "--verdicts", "second", "--dataset", "other")


def test_broken_verdicts_write_nothing(workspace, mcr):
    write_martian(false_positives=[{"candidate": None}])
    assert "evaluations.json:13: " in mcr("import", "martian", "m", "--verdicts", "first", status=2).stderr
    assert not workspace.root.exists()


def test_real_aacr_keeps_every_comment_on_its_side(shared_data, workspace, mcr):
    imported = mcr("import", "aacr", shared_data / "aacr", "--json").json
    assert (imported["tasks"], imported["defects"], imported["known_false"]) == (200, 1505, 640)
    rows = list(open_dataset(workspace).rows())
    assert sum(not row.ground_truth.defects for row in rows) == 4
    assert all(entry.location.spans() for row in rows for entry in row.ground_truth.entries())


def test_real_reviewbench_keeps_false_findings_out_of_the_defects(shared_data, mcr):
    imported = mcr("import", "reviewbench", shared_data / "reviewbench", "--json").json
    assert (imported["tasks"], imported["defects"], imported["known_false"]) == (1, 8, 5)


def golden(head, **changes):
    findings = [
        {"file": "a.py", "start_line": 9, "end_line": 3, "message": "Leaks a socket", "tp_fp": "TP"},
        {"file": "a.py", "message": "Misspelt name", "tp_fp": "fp"} | changes,
    ]
    return {"pr": {"repo": "https://github.com/acme/shop", "pr_number": 1, "head": head}, "findings": findings}


def test_repeating_a_known_false_finding_earns_nothing(workspace, mcr):
    write("r/golden/one.json", golden("aaa"))
    mcr("import", "reviewbench", "r")
    store_reviews(workspace, open_dataset(workspace), "tool", {"acme__shop-1_round1": [finding("Misspelt name")]})
    mcr("judge", "--judge", "offline")
    assert counts(mcr, "micro") == (0, 1, 1, 0)


def test_reviewbench_heads_are_tasks_of_their_own_and_the_manifest_describes_them(workspace, mcr):
    write("r/golden/one.json", golden("aaa"))
    write("r/golden/two.json", golden("bbb"))
    write("r/corpus/manifest.json", [golden("bbb")["pr"] | {"title": "Sum", "language": "Kotlin"}])
    mcr("import", "reviewbench", "r")
    assert [(row.task_id, row.pr_title, row.language) for row in open_dataset(workspace).rows()] == [
        ("acme__shop-1-aaa_round1", "", "kotlin"),
        ("acme__shop-1-bbb_round1", "Sum", "kotlin"),
    ]


@pytest.mark.parametrize(
    ("format", "content", "cause"),
    [
        ("reviewbench", golden("aaa", tp_fp="maybe"), "tp_fp"),
        ("reviewbench", golden("aaa", message=" "), "message"),
        ("aacr", [{"githubPrUrl": "acme/shop", "comments": []}], "expected a URL"),
        ("martian", [{"url": URL, "comments": []}] * 2, "appears twice"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_written(workspace, mcr, format, content, cause):
    write("file.json", content)
    message = mcr("import", format, "file.json", status=2).stderr
    assert message.startswith("Error: file.json:")
    assert cause in message
    assert not workspace.root.exists()
