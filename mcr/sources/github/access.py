"""Which GitHub to ask, and as whom."""

import os
from dataclasses import dataclass, field

from github import Auth, Github, GithubException, GithubIntegration
from jwt import PyJWTError
from yarl import URL

from mcr.errors import McrError
from mcr.settings.building import FilterSettings
from mcr.settings.calls import CallSettings
from mcr.settings.certificates import refuse_bad_certificate
from mcr.settings.github import CrawlSettings, GitHubSettings, SelectSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import WorkspaceSettings
from mcr.sources.github.replies import GitHubUnreachable
from mcr.storage.files import read_text

PUBLIC_API = "https://api.github.com"


class GitHubSourceSettings(WorkspaceSettings, Selection, SelectSettings, CrawlSettings, FilterSettings, CallSettings):
    pass


@dataclass(frozen=True)
class Access:
    rest_url: URL
    graphql_url: URL
    auth: Auth.Auth = field(repr=False)
    github: Github = field(repr=False)

    def authorization(self) -> str:
        """The header's value. An App's token is renewed here, shortly before its hour ends."""
        try:
            return f"Bearer {self.auth.token}"
        except (GithubException, PyJWTError, OSError) as error:
            raise _app_failure(error) from None


def sign_in(settings: GitHubSettings) -> Access:
    rest_url, graphql_url = _addresses(settings.github_url)
    base_url = str(rest_url).rstrip("/")
    auth = _app_auth(settings, base_url) if settings.github_app_id else _token_auth()
    # Waits and retries are left to our own client, so that search and crawl follow one rule.
    github = Github(
        auth=auth, base_url=base_url, retry=None, seconds_between_requests=0, seconds_between_writes=0, timeout=60
    )
    return Access(rest_url, graphql_url, auth, github)


def _addresses(setting: str | None) -> tuple[URL, URL]:
    rest = _address(setting or os.environ.get("GITHUB_API_URL") or PUBLIC_API, "--github-url or GITHUB_API_URL")
    if rest.host in ("github.com", "www.github.com"):
        rest = URL(PUBLIC_API)
    elif rest.path == "/api":  # GraphQL would answer there, but every diff would seem to be gone.
        rest /= "v3"
    if variable := os.environ.get("GITHUB_GRAPHQL_URL"):
        graphql = _address(variable, "GITHUB_GRAPHQL_URL")
        if graphql.origin() == rest.origin():
            return rest, graphql
        if not setting:  # With the setting, the variable is about another GitHub, as in Actions.
            raise McrError(f"GITHUB_GRAPHQL_URL is not on {rest.origin()}; set GITHUB_API_URL to the same host")
    return rest, rest.with_path(rest.path.rstrip("/").removesuffix("/v3") + "/graphql")


def _address(text: str, source: str) -> URL:
    try:
        url = URL(text.strip().rstrip("/"))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise McrError(f"{source}: give an address such as https://HOST/api/v3, with no user name or token in it")
    return url


def _token_auth() -> Auth.Auth:
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    if not token:
        raise McrError(
            "GITHUB_TOKEN is not set; set it to a token that can read the repositories (`gh auth token` prints one), "
            "sign in with --github-app-id, or read saved pull requests with --from"
        )
    if not (token.isascii() and token.isprintable()):
        raise McrError("GITHUB_TOKEN holds characters that no token has; set it again")
    return Auth.Token(token)


def _app_auth(settings: GitHubSettings, base_url: str) -> Auth.Auth:
    private_key = read_text(settings.github_app_key_file) if settings.github_app_key_file else ""
    if not (private_key and settings.github_app_id):
        raise McrError("--github-app-id needs the App's private key; give its PEM file as --github-app-key-file")
    app = Auth.AppAuth(settings.github_app_id, private_key)
    if settings.github_app_installation:
        return app.get_installation_auth(settings.github_app_installation)
    try:
        ids = [found.id for found in GithubIntegration(auth=app, base_url=base_url).get_installations()]
    except (GithubException, PyJWTError, OSError) as error:
        raise _app_failure(error) from None
    if len(ids) != 1:
        raise McrError(f"the App has {len(ids)} installations {ids}; name one with --github-app-installation")
    return app.get_installation_auth(ids[0])


def _app_failure(error: Exception) -> Exception:
    refuse_bad_certificate(error, "GitHub")
    if isinstance(error, PyJWTError):
        return McrError("--github-app-key-file is not a private key; download the PEM file from the App's settings")
    if isinstance(error, GithubException) and error.status < 500:
        return McrError(f"GitHub refused the App ({error.status}); check its id, key and installation")
    return GitHubUnreachable(f"could not sign in as the App ({type(error).__name__})")
