"""Each client against a server on loopback whose certificate no public authority signed."""

import os
import ssl
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mcr.errors import McrError
from mcr.models.tokens import count_tokens
from mcr.programs.git import git
from mcr.settings.certificates import trust
from mcr.settings.loading import load_settings
from tests.stories import reviewed_once

ADVICE = "--ca-bundle"


class RefusingHandler(SimpleHTTPRequestHandler):
    """Serves the current folder's files, and refuses every API key."""

    def do_GET(self):
        self.server.reached = True
        if Path(self.translate_path(self.path)).is_file():
            return super().do_GET()
        self.rfile.read(int(self.headers.get("content-length", 0)))
        return self.send_error(401)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Private")
    day, now = timedelta(days=1), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    Path("ca.pem").write_bytes(b"\xef\xbb\xbf" + certificate.public_bytes(pem).replace(b"\n", b"\r\n"))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path("server.pem").write_bytes(secret + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(RefusingHandler, directory=Path.cwd())) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.reached = f"https://127.0.0.1:{server.server_port}", False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    trust(None)


@pytest.mark.parametrize(
    "command",
    [
        "crawl --repo acme/shop",
        "select --language go",
        *(f"build --from saved --annotator {provider}/m" for provider in ("openai", "anthropic", "google")),
    ],
)
def test_one_setting_serves_github_and_every_provider(mcr, server, monkeypatch, command):
    for name in ("GITHUB_API_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, server.url)
    for name in ("GITHUB_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "made-up")
    reviewed_once().save(Path("saved"))
    refused = mcr(*command.split(), status=2).stderr
    assert "certificate" in refused and ADVICE in refused and not server.reached
    assert ADVICE not in mcr(*command.split(), "--ca-bundle", "ca.pem", status=2).stderr
    assert server.reached


def test_it_serves_git(server):
    git(Path.cwd(), "init", "--bare", "--quiet", "shop.git")
    git(Path("shop.git"), "update-server-info")
    with pytest.raises(McrError, match=ADVICE):
        git(Path.cwd(), "ls-remote", f"{server.url}/shop.git", remote=True)
    load_settings(ca_bundle="ca.pem")
    assert git(Path.cwd(), "ls-remote", f"{server.url}/shop.git", remote=True) == ""


def test_it_serves_the_tokenizer(server, monkeypatch):
    import tiktoken.load

    def get_encoding(name):
        ranks = tiktoken.load.load_tiktoken_bpe(f"{server.url}/ranks")
        return tiktoken.Encoding(name, pat_str=".", mergeable_ranks=ranks, special_tokens={})

    Path("ranks").write_text("YQ== 0\n")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    monkeypatch.setattr(tiktoken, "get_encoding", get_encoding)
    with pytest.raises(McrError, match=ADVICE):
        count_tokens("aaa", "o200k_base")
    load_settings(ca_bundle="ca.pem")
    assert count_tokens("aaa", "o200k_base") == 3


def test_public_authorities_stay_trusted_and_other_settings_undo_it(server):
    before = dict(os.environ)
    load_settings(ca_bundle="ca.pem")
    assert Path(os.environ["SSL_CERT_FILE"]).read_text().count("BEGIN CERTIFICATE") > 1
    load_settings()
    assert os.environ == before


@pytest.mark.parametrize("content", [None, b"", b"\x30\x82\xff"])
def test_a_file_with_no_certificate_is_named(mcr, content):
    if content is not None:
        Path("ca.pem").write_bytes(content)
    assert "ca.pem" in mcr("crawl", "--repo", "acme/shop", "--ca-bundle", "ca.pem", status=2).stderr
