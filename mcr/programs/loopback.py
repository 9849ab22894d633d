"""The check that every server of ours makes, so that no other site in the user's browser can reach it."""

from collections.abc import Mapping


def is_local(headers: Mapping[str, str]) -> bool:
    """A site that points its own name at loopback fails on Host. Any port will do, for the sake of `ssh -L`."""
    host = headers.get("Host", "")
    return host.rsplit(":", 1)[0] in ("127.0.0.1", "localhost") and headers.get("Origin") in (None, f"http://{host}")
