"""A stand-in for GitHub on loopback, which runs queries against GitHub's real schema and serves saved pull requests.

with StandIn(folder) as github:
    os.environ.update(github.env)
    github.add(saved_pull_request)
"""

from .server import Request, Response, StandIn

__all__ = ["Request", "Response", "StandIn"]
