"""Limits, failures and sign-in."""

import json
import logging
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import example, given
from hypothesis import strategies as st

from mcr.errors import McrError
from mcr.sources.github import client, scanning
from mcr.sources.github.replies import GitHubError, GitHubReply
from tests.github.made_up import REPO, made_up_pull
from tests.github_stand_in import App, Response, StandIn, refusal

SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
TOO_HEAVY = {"data": {"nodes": [None]}, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Exceeded."}]}


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mcr"), "handlers", [caplog.handler])
    return caplog


@pytest.mark.parametrize(
    ("kind", "answers", "waits"),
    [
        ("compare", [refusal(403, "Slow down", retry_after="17")], [17]),
        ("Scan", [refusal(429, "Slow down", retry_after="5")], [5]),
        ("Details", [refusal(503, "Unavailable", retry_after="30")], [30]),
        ("compare", [refusal(403, SECONDARY)], [60]),
        ("compare", [refusal(403, "Please retry your request again later.")], [60]),
        ("compare", [refusal(422, "Sorry, this diff is temporarily unavailable due to heavy server load.")], [1]),
        ("Details", [refusal(403, SECONDARY), Response(200, {"errors": [{"message": SECONDARY}]})], [60, 120]),
        ("compare", [Response(502, b"<html>"), Response(200, b'{"files": [')], [1, 2]),
    ],
)
def test_case_08_waits_as_told_or_else_as_documented(crawl, github, clock, notices, kind, answers, waits):
    github.script(kind, *answers)
    summary = crawl(made_up_pull())
    assert (clock.seconds, summary.github.seconds_waited) == (waits, sum(waits))
    assert summary.repositories[0].kept == 1
    assert f"Waiting {waits[0]} s" in notices.text


def test_case_08_a_refusal_for_permissions_fails_at_once(crawl, github, clock):
    github.script("compare", refusal(403, "Resource not accessible by personal access token"))
    summary = crawl(made_up_pull())
    assert (summary.exit_status, clock.waits, crawl.asked["compare"]) == (3, [], 1)
    assert "not accessible" in summary.repositories[0].error
    assert crawl().repositories[0].kept == 1


@pytest.mark.parametrize("spelling", ["RATE_LIMITED", "RATE_LIMIT"])
def test_case_08_a_limit_inside_a_200_waits_for_the_reset_by_githubs_clock(crawl, github, clock, spelling):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "900", "date": "Thu, 01 Jan 1970 00:05:00 GMT"}
    github.script("Details", Response(200, {"errors": [{"type": spelling, "message": "No."}]}, spent))
    assert crawl(made_up_pull()).repositories[0].kept == 1
    assert clock.seconds == [601]


def test_a_spent_quota_is_waited_for_without_a_refused_request(crawl, github, clock, notices):
    github.limits["graphql"] = 2
    summary = crawl(made_up_pull())
    assert crawl.asked == {"Scan": 1, "Details": 1, "compare": 2}
    assert clock.waits == [pytest.approx(3600, abs=30)]
    assert "No GraphQL points are left" in notices.text
    assert "4,998 REST requests" in summary.markdown()


def test_requests_are_paced_under_the_limit_for_a_minute(crawl, clock, monkeypatch):
    monkeypatch.setattr(client, "_REQUESTS_A_MINUTE", 3)
    crawl(made_up_pull())
    assert clock.waits == [pytest.approx(55, abs=5)]


def test_a_limit_that_never_lifts_stops_the_whole_crawl(crawl, github):
    github.intercept = lambda request: refusal(403, SECONDARY)
    summary = crawl(repo=[REPO, "acme/other"])
    assert (summary.exit_status, crawl.asked, summary.repositories[1].error) == (3, {"Scan": 6}, "not tried")


def test_a_server_that_is_down_leaves_work_missing(crawl):
    with StandIn() as closed:
        pass
    summary = crawl(github_url=closed.url)
    assert summary.exit_status == 3
    assert f"no answer from {closed.url}" in summary.markdown()


@pytest.mark.parametrize("failure", [Response(504, b""), Response(200, TOO_HEAVY)])
def test_heavy_queries_are_halved_and_one_bad_pull_request_is_tried_again_next_time(crawl, github, failure):
    def fail_some(request):
        variables = request.payload.get("variables", {})
        heavy = variables.get("size", 0) > 25 or any(each.endswith("_3") for each in variables.get("ids", ()))
        return failure if heavy else None

    github.intercept = fail_some
    summary = crawl(*map(made_up_pull, range(1, 7)))
    assert (summary.exit_status, summary.repositories[0].missing, crawl.numbers()) == (3, 1, [1, 2, 4, 5, 6])
    github.intercept = lambda request: None
    assert crawl().exit_status == 0
    assert crawl.asked == {"Scan": 1, "Details": 1, "compare": 2}


@pytest.mark.parametrize(("kind", "most", "too_large"), [("Scan", 6, [12]), ("Details", 3, [10, 5])])
def test_the_size_that_works_is_kept_after_a_time_out(crawl, github, monkeypatch, kind, most, too_large):
    def size(request):
        variables = request.payload["variables"] if request.kind == kind else {}
        return variables.get("size") or len(variables.get("ids", ()))

    monkeypatch.setattr(scanning, "_PAGE", 12)
    github.intercept = lambda request: Response(502, b"") if size(request) > most else None
    assert crawl(*map(made_up_pull, range(1, 21))).repositories[0].kept == 20
    assert [each for each in map(size, github.requests) if each > most] == too_large


@pytest.mark.parametrize("kind", ["Scan", "compare"])
def test_the_token_follows_no_redirect_to_another_host(crawl, github, kind):
    with StandIn() as other:
        github.script(kind, refusal(307, "Moved", location=f"{other.url}/graphql"))
        summary = crawl(made_up_pull())
    assert other.requests == []
    assert "not the configured host" in summary.repositories[0].error


def test_a_rename_during_a_crawl_is_followed(crawl, github):
    github.intercept = lambda request: github.rename(REPO, "acme/store") if request.kind == "Details" else None
    assert crawl(made_up_pull()).repositories[0].kept == 1
    assert github.requests[-1].path.startswith("/repositories/1/compare/")


@pytest.mark.parametrize("body", [{"files": []}, {"commits": [{}]}, []])
def test_a_comparison_that_cannot_be_read_is_asked_for_again_next_time(crawl, github, body):
    github.script("compare", Response(200, body))
    assert crawl(made_up_pull()).repositories[0].missing == 1
    assert crawl().repositories[0].kept == 1


_FIELDS = st.sampled_from(["errors", "data", "message", "type", "path", "extensions"])
_VALUES = st.none() | st.integers() | st.sampled_from(["NOT_FOUND", "RATE_LIMITED", "rate limit", "\udcff"])


@given(
    st.sampled_from([200, 204, 304, 403, 404, 422, 429, 502]),
    st.dictionaries(st.sampled_from(["retry-after", "x-ratelimit-reset", "date"]), st.sampled_from(["7", "1.5", "?"])),
    st.recursive(_VALUES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_FIELDS, inner), max_leaves=4),
)
@example(200, {}, {"errors": ["Not as GraphQL has them"]})
@example(200, {}, {"errors": {"message": "Nor this"}})
def test_any_reply_is_an_answer_or_a_known_failure(status, headers, body):
    reply = GitHubReply(status, headers | {"x-ratelimit-remaining": "0"}, json.dumps(body).encode())
    assert (reply.seconds_to_reset or 1) >= 1
    with suppress(GitHubError):
        reply.check()
        assert status < 300


def test_the_token_is_written_nowhere(crawl, github, workspace, notices):
    github.script("Scan", refusal(403, SECONDARY))
    summary = crawl(made_up_pull())
    stored = b"".join(path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())
    assert github.env["GITHUB_TOKEN"] not in stored.decode(errors="ignore") + summary.to_json() + notices.text


@pytest.mark.parametrize(
    ("token", "message"), [("", "is not set"), ("old", "may have expired"), ("a\nb", "set it again")]
)
def test_a_missing_or_bad_token_is_bad_input(crawl, monkeypatch, token, message):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(McrError, match=message):
        crawl()


def test_enterprise_server_is_reached_by_setting_or_by_variables(crawl, github, monkeypatch):
    monkeypatch.setenv("GITHUB_GRAPHQL_URL", f"{github.url}/graphql")
    with StandIn(enterprise=True) as enterprise:
        enterprise.add(made_up_pull())
        assert crawl(github_url=enterprise.url.removesuffix("/v3")).repositories[0].kept == 1
        assert crawl(github_url=enterprise.url + "/").repositories[0].kept == 1
        with pytest.raises(McrError, match="https://HOST/api/v3"):
            crawl(github_url=enterprise.url.removesuffix("/api/v3"))
        monkeypatch.setenv("GITHUB_API_URL", enterprise.url)
        with pytest.raises(McrError, match="GITHUB_GRAPHQL_URL is not on"):
            crawl()
        monkeypatch.setenv("GITHUB_GRAPHQL_URL", enterprise.url.replace("v3", "graphql"))
        assert crawl().exit_status == 0
    assert github.requests == []


def test_an_app_signs_in_and_renews_its_token(crawl, github, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    key, key_file = rsa.generate_private_key(65537, 2048), tmp_path / "app.pem"
    key_file.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    app = {"github_app_id": 12, "github_app_key_file": key_file}
    github.app = App(public.decode(), token_seconds=1)
    assert crawl(made_up_pull(), **app).repositories[0].kept == 1
    assert len({each.headers["authorization"] for each in github.requests if each.kind != "app"}) == 4
    github.app.installations = [1, 2]
    with pytest.raises(McrError, match="--github-app-installation"):
        crawl(**app)
    with pytest.raises(McrError, match="refused the App"):
        crawl(**app, github_app_installation=3)
    key_file.write_text("not a key")
    with pytest.raises(McrError, match="not a private key"):
        crawl(**app, github_app_installation=2)
