"""Trusting a private certificate authority in every client, and saying so when a certificate is at fault.

The tokenizer's download and git take certificates from the environment alone, so the setting is applied there.
"""

import atexit
import os
import ssl
import tempfile
from functools import cache
from pathlib import Path

from mcr.errors import McrError
from mcr.storage.files import read_text

ADVICE = "if a private certificate authority signed it, give that authority's PEM file as --ca-bundle or MCR_CA_BUNDLE"
# The first serves aiohttp and httpx, the second requests, and the third git.
_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO")
# This holds the user's own value, by a variable and our value for it.
_replaced: dict[tuple[str, str], str | None] = {}


def trust(ca_bundle: Path | None) -> None:
    """From now on, every client of this process trusts these authorities beside those that it trusted before."""
    private = _read_authorities(ca_bundle) if ca_bundle else None
    for name in _VARIABLES:
        own = _replaced.get((name, os.environ.get(name, "")), os.environ.get(name))
        if private:
            os.environ[name] = joined = _joined(own, private)
            _replaced[name, joined] = own
        elif own is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = own


def tls_context() -> ssl.SSLContext:
    return _context(os.environ.get("SSL_CERT_FILE"))


def refuse_bad_certificate(error: BaseException, server: object) -> None:
    """Raises if a certificate lies behind this error, as no further attempt would help."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in seen:
        if isinstance(found := getattr(cause, "certificate_error", cause), ssl.SSLCertVerificationError):
            reason = getattr(found, "verify_message", None) or found
            raise McrError(f"the TLS certificate of {server} is not trusted ({reason}); {ADVICE}") from None
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__


def _read_authorities(path: Path) -> str:
    text = read_text(path, errors="replace").encode("ascii", "ignore").decode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError):
        raise McrError(f"{path}: --ca-bundle needs certificates in PEM form (BEGIN CERTIFICATE)") from None
    return text


@cache
def _joined(own: str | None, private: str) -> str:
    import certifi

    places = (own, ssl.get_default_verify_paths().openssl_cafile, certifi.where())
    trusted = next(Path(place) for place in places if place and Path(place).is_file())
    with tempfile.NamedTemporaryFile(prefix="mcr-ca-", suffix=".pem", delete=False) as file:
        file.write(b"\n".join([trusted.read_bytes(), private.encode()]))
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name


@cache
def _context(cert_file: str | None) -> ssl.SSLContext:
    """Loading the certificates is most of the work of making a client, so it is done once for each file."""
    import httpx2

    return httpx2.create_ssl_context()
