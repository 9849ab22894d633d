from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.errors import McrError
from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings

_FORMAT = click.Argument(["format"])
ANONYMISE = click.Option(
    ["--anonymise", "--anonymize"], is_flag=True, help="Replace logins, mentions and e-mail addresses by pseudonyms."
)
_PATH = click.Argument(["path"], type=click.Path(path_type=Path))


@command(
    "import",
    "dataset",
    _FORMAT,
    _PATH,
    click.Option(["--verdicts"], metavar="JUDGE", help="Also bring in Martian's tools, as judged in results/JUDGE."),
)
def import_(settings: "Settings", format: str, path: Path, verdicts: str | None) -> "Summary":
    """Read another benchmark's folder or file as a dataset.

    FORMAT is huggingface, mcr-bench, martian, reviewbench or aacr. It also names the dataset, unless --dataset does.
    FORMAT release takes the file that `mcr release` wrote, with its runs, into an empty workspace.
    """
    if format.lower() == "release":
        from mcr.evaluation.releases.stage import import_release

        if verdicts or settings.dataset:
            raise McrError("a release brings its own dataset and verdicts; leave out --dataset and --verdicts")
        return import_release(settings, path)
    from mcr.evaluation.formats.importing import import_dataset
    from mcr.settings.workspace import DatasetSettings

    return import_dataset(DatasetSettings.of(settings), format, path, verdicts)


@command(
    "export",
    "dataset Selection",
    _FORMAT,
    _PATH,
    ANONYMISE,
    click.Option(
        ["--runs/--no-runs"], default=None, help="Also write the stored runs' responses. [default: with --anonymise]"
    ),
    click.Option(
        ["--licence", "--license"],
        multiple=True,
        metavar="OWNER/NAME=LICENCE",
        help="Name a repository's licence for the card, or a file of such lines. Repeatable.",
    ),
)
def export(
    settings: "Settings", format: str, path: Path, anonymise: bool, runs: bool | None, licence: tuple[str, ...]
) -> "Summary":
    """Write a dataset as a folder that other tools read.

    FORMAT is huggingface, for `datasets.load_dataset(PATH)`, or mcr-bench, for one <lang>.jsonl for each language.
    """
    from mcr.evaluation.formats.exporting import ExportSettings, export_dataset

    chosen = ExportSettings.of(settings)
    return export_dataset(chosen, format, path, anonymise=anonymise, with_runs=runs, licences=licence)
