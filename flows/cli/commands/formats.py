from pathlib import Path
from typing import TYPE_CHECKING

import click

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
    """
    from mcr.evaluation.formats.importing import import_dataset

    return import_dataset(settings, format, path, verdicts)


@command("export", "dataset Selection", _FORMAT, _PATH)
def export(settings: "Settings", format: str, path: Path) -> "Summary":
    """Write a dataset as another benchmark's files.

    FORMAT is mcr-bench: the folder PATH gets one <lang>.jsonl for each language.
    """
    from mcr.evaluation.formats.mcr_bench import export_dataset

    return export_dataset(settings, format, path)
