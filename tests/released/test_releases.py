"""Every release that an earlier mcr made still verifies. The files in `releases/` are never made again.

Both came from `mcr demo` and `mcr release`. If this fails, a figure has changed, and so would those that people cite.
Give the new way of counting a new name, and keep the old one.
"""

from pathlib import Path

import pytest

STORED = sorted((Path(__file__).parent / "releases").glob("*.zip"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_it_verifies_and_opens_as_a_workspace(mcr, path):
    released = mcr("import", "release", path, "--json").json  # It is verified first.
    assert any(released["figures"].values())
    assert {run["reviewer"]: run["ranked_on"] for run in mcr("score", "--json").json["runs"]} == pytest.approx(
        released["figures"]
    )
