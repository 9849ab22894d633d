"""Which repositories a crawl covers."""

from mcr.errors import McrError
from mcr.github.scanning import crawled_repositories
from mcr.github.selections import selected_names, stored_languages
from mcr.settings import Settings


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
