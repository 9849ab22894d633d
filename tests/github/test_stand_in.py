"""The stand-in must refuse what GitHub refuses, or passing against it would prove nothing."""

import json
from urllib.request import Request, urlopen

import pytest


def ask(github, selection):
    query = f'{{ repository(owner: "acme", name: "shop") {{ {selection} }} }}'
    signed = {"Authorization": f"Bearer {github.env['GITHUB_TOKEN']}"}
    with urlopen(Request(f"{github.url}/graphql", json.dumps({"query": query}).encode(), signed)) as response:
        return json.load(response)


def nested(pulls, threads, comments):
    inner = f"reviewThreads(first: {threads}) {{ nodes {{ comments(first: {comments}) {{ nodes {{ id }} }} }} }}"
    return f"pullRequests(first: {pulls}) {{ nodes {{ {inner} }} }}"


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("pullRequests(first: 1) { nodes { patch } }", "Cannot query field 'patch'"),
        ("pullRequests { nodes { id } }", "must provide a `first`"),
        (nested(101, 1, 1), "exceeds 100"),
        (nested(100, 100, 50), "510,100 possible nodes"),
    ],
)
def test_bad_queries_are_refused(github, selection, message):
    assert message in ask(github, selection)["errors"][0]["message"]


def test_points_follow_the_worked_example_in_githubs_docs(github):
    github.repository("acme/shop")
    assert "errors" not in ask(github, nested(100, 50, 60))
    assert github.requests[0].points == 51
