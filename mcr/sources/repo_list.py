"""The repositories that the user named, by flag or in a file."""

import re
from pathlib import Path

from mcr.errors import McrError
from mcr.settings.github import CrawlSettings, repository_name
from mcr.storage.files import read_cells

HEADINGS = ("repo", "repos", "repository", "repositories")  # A list's first column may have one of these headings.


def named_repositories(settings: CrawlSettings) -> list[str]:
    return [*settings.repo, *(_read_list(settings.repo_file) if settings.repo_file else ())]


def _read_list(path: Path) -> list[str]:
    names: list[str] = []
    columns = None
    for number, cells in read_cells(path):
        if not names and cells[0].lower() in HEADINGS:
            columns = 1  # It is a table, whose other columns are about the repository.
            continue
        for word in re.findall(r"""[^\s"']+""", " ".join(cells[:columns])):
            try:
                names.append(repository_name(word))
            except ValueError as error:
                raise McrError(f"{path}:{number}: {error}") from None
    if not names:
        raise McrError(f"{path}:1: lists no repository; write one OWNER/NAME a line")
    return names
