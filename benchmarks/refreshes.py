"""How a workspace grows over twelve refreshes, beside one that is built at once from the same pull requests.

python -m benchmarks.refreshes FOLDER_OF_SAVED_PULL_REQUESTS
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mcr
from mcr.sources.saved.stage import saved_files

MONTHS = 12


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main(source: Path) -> None:
    files = saved_files(source)
    with TemporaryDirectory() as scratch:
        for name, months in (("at once", 1), ("monthly", MONTHS)):
            work = Path(scratch, name)
            for month in range(months):
                saved = Path(scratch, "saved", name, str(month))
                for path in files[month::months]:
                    (saved / path.parent.name).mkdir(parents=True, exist_ok=True)
                    shutil.copy(path, saved / path.parent.name)
                mcr.build(mcr.Settings(dir=work, from_=saved, annotator="offline", undated_text="show"))
            print(f"{name}: workspace {megabytes(work):.1f} MB, of which datasets {megabytes(work / 'dataset'):.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
