"""A stand-in for GitHub on loopback, which runs queries against GitHub's real schema and serves saved pull requests.

with StandIn(folder) as github:
    os.environ.update(github.env)
    github.add(saved_pull_request)
"""

from .rest import Response, refusal
from .server import App, ReceivedRequest, StandIn

__all__ = ["App", "ReceivedRequest", "Response", "StandIn", "refusal"]
