"""Which repositories a crawl covers."""

import re
from pathlib import Path

from mcr.errors import McrError
from mcr.files import read_text
from mcr.github.scanning import crawled_repositories
from mcr.github.selections import selected_names, stored_languages
from mcr.settings import Settings
from mcr.settings.github import repository_name


def named_repositories(settings: Settings) -> list[str]:
    return [*settings.repo, *(_read_list(settings.repo_file) if settings.repo_file else ())]


def _read_list(path: Path) -> list[str]:
    names = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        for word in re.findall(r"""[^\s,;"']+""", re.sub(r"(^|\s)#.*", "", line)):
            try:
                names.append(repository_name(word))
            except ValueError as error:
                raise McrError(f"{path}:{number}: {error}") from None
    if not names:
        raise McrError(f"{path}:1: lists no repository; write one OWNER/NAME a line")
    return names


def stored_repositories(settings: Settings) -> list[str]:
    """The languages' selections. With no language, all that the workspace has selected or crawled."""
    workspace = settings.workspace
    stored = stored_languages(workspace)
    for language in settings.language:
        if language not in stored:
            raise McrError(f"no repositories are selected for {language}; run `mcr select --language {language}`")
    names = [name for language in settings.language or stored for name in selected_names(workspace, language)]
    if not settings.language:
        crawled = crawled_repositories(workspace).values()
        # Deleting a repository's folder takes it out of the refresh.
        names += [each.current_name for each in crawled if workspace.skipped_file(each.name).parent.exists()]
    if not names and not stored:
        raise McrError("there is nothing to refresh yet; give --repo OWNER/NAME, --language NAME or --from PATH")
    return names
