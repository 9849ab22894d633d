"""One HTML file that needs no network. Each pull request is packed apart and unpacked only when it is opened."""

import base64
import gzip
import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from pydantic_core import to_json

from mcr.evaluation.report.details import pull_details
from mcr.evaluation.report.drawing import COLOURS, Chart, svg, tasks_address
from mcr.evaluation.report.listing import listing
from mcr.evaluation.report.results import Reported
from mcr.evaluation.report.sections import Overview
from mcr.evaluation.scoring.tables import fixed
from mcr.storage.files import atomic_write

PACKAGE = "mcr.evaluation.report"
SCRIPTS = ("elements.js", "tasks.js", "diffs.js", "lives.js", "findings.js", "pull.js", "routes.js")


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fixed": fixed, "address": tasks_address, "svg": svg, "colour": lambda n: (n - 1) % COLOURS}
    environment.tests["chart"] = lambda part: isinstance(part, Chart)
    return environment.get_template("page.html")


def write_page(path: Path, reported: Reported, overview: Overview, completed: Callable[[str], str]) -> None:
    """`completed` adds the flags that the commands in a message need."""
    script = "".join((files(PACKAGE) / "assets" / name).read_text(encoding="utf-8") for name in SCRIPTS)
    key = reported.answer_key
    page = _template().generate(
        overview=overview,
        numbers=reported.numbers,
        listing=key and _packed(listing(reported, key)),
        pulls=_packed_pulls(reported, completed),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(path) as file:
        file.writelines(page)


def _packed_pulls(reported: Reported, completed: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    key, others = reported.answer_key, [ranking.table for ranking in reported.others.values()]
    for pr, details in pull_details(key, others) if key else ():
        for review in (review for each in details["rounds"] for review in each["reviews"]):
            review["reason"] = review["reason"] and completed(review["reason"])
            review["oracles"] = list(map(completed, review["oracles"]))
        yield pr, _packed(details)


def _packed(value: object) -> str:
    """Base64 also leaves untrusted text no way to close the element that holds it."""
    return base64.b64encode(gzip.compress(to_json(value), compresslevel=4, mtime=0)).decode()
