"""Trying GitHub's sign-in, quota and repositories, with no waiting and no second attempt."""

from mcr.errors import McrError
from mcr.programs.event_loop import run_now
from mcr.sources.github.access import Access
from mcr.sources.github.client import Client
from mcr.sources.github.replies import GitHubError, GitHubReply, Limited

_VIEWER = "query Health { __typename }"
_REPOSITORY = """query Health($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { pullRequests(first: 1) { totalCount } }
}"""


def account_health(access: Access) -> str:
    """The token's scopes and what is left of its quota. Raises `McrError` with the remedy."""
    headers = _ask(access, _VIEWER).headers
    # Only a classic token lists its scopes, and a server may have no limits.
    scopes = f"scopes: {headers['x-oauth-scopes'] or 'none'}; " if "x-oauth-scopes" in headers else ""
    left, limit = headers.get("x-ratelimit-remaining"), headers.get("x-ratelimit-limit")
    quota = f"{left} of {limit} GraphQL points left this hour" if left else "no quota applies"
    return f"signed in at {access.rest_url}; {scopes}{quota}"


def repository_health(access: Access, repository: str) -> str:
    owner, name = repository.split("/")
    reply = _ask(access, _REPOSITORY, owner=owner, name=name)
    if reply.errors or not (reply.body.get("data") or {}).get("repository"):
        raise McrError(
            f"{reply.message} Check the name. A private repository needs the repo scope, or read access to its "
            "contents, issues and pull requests"
        )
    return "its pull requests can be read"


def _ask(access: Access, query: str, **variables: str) -> GitHubReply:
    async def once() -> GitHubReply:
        async with Client(access) as client:
            return await client.query_once(query, variables)

    try:
        return run_now(once())
    except Limited as limit:
        wait = f"{limit.seconds / 60:.0f} minutes" if limit.seconds else "a few minutes"
        raise McrError(f"the quota is spent ({limit}); wait {wait}, or sign in with --github-app-id") from None
    except GitHubError as error:
        raise McrError(f"{error}; check --github-url, the network and the token's scopes") from None
