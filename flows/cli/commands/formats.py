from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.errors import McrError
from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings

_FORMAT = click.Argument(["format"])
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

    FORMAT is mcr-bench, martian, reviewbench or aacr. It also names the dataset, unless --dataset does.
    FORMAT release takes the file that `mcr release` wrote, with its runs, into an empty workspace.
    """
    if format.lower() == "release":
        from mcr.evaluation.releases.stage import import_release

        if verdicts or settings.dataset:
            raise McrError("a release brings its own dataset and verdicts; leave out --dataset and --verdicts")
        return import_release(settings, path)
    from mcr.evaluation.formats.importing import import_dataset

    return import_dataset(settings, format, path, verdicts)


@command("export", "dataset Selection", _FORMAT, _PATH)
def export(settings: "Settings", format: str, path: Path) -> "Summary":
    """Write a dataset as another benchmark's files.

    FORMAT is mcr-bench: the folder PATH gets one <lang>.jsonl for each language.
    """
    from mcr.evaluation.formats.mcr_bench import export_dataset

    return export_dataset(settings, format, path)
