"""One HTML file that needs no network. Each pull request is packed apart and unpacked only when it is opened."""

import base64
import gzip
import hashlib
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json

from mcr.evaluation.oracles.human.grades import Grades
from mcr.evaluation.oracles.human.overlap import contenders
from mcr.evaluation.oracles.human.scores import Scores
from mcr.evaluation.report.charts import charts
from mcr.evaluation.report.details import pull_details, task_results
from mcr.evaluation.report.sections import Sections
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import in_order
from mcr.evaluation.scoring.tables import fixed
from mcr.storage.files import atomic_write

PACKAGE = "mcr.evaluation.report"
SCRIPTS = ("elements.js", "tasks.js", "pull.js", "routes.js")


def write_page(path: Path, scores: Scores, parts: Sections, ranking: Ranking, grades: Grades) -> None:
    environment = Environment(
        loader=PackageLoader(PACKAGE, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fixed": fixed, "address": lambda where: f"#tasks?{urlencode(where)}"}
    script = "".join((files(PACKAGE) / "assets" / name).read_text(encoding="utf-8") for name in SCRIPTS)
    page = environment.get_template("page.html").generate(
        scores=scores,
        sections=parts,
        charts=charts(scores),
        numbers={run.reviewer: number for number, run in enumerate(scores.runs, 1)},
        listing=_packed(_listing(scores, ranking, grades)),
        pulls=((pr, _packed(rounds)) for pr, rounds in pull_details(grades)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(path) as file:
        file.writelines(page)


def _packed(value: object) -> str:
    """Base64 also leaves untrusted text no way to close the element that holds it."""
    return base64.b64encode(gzip.compress(to_json(value), compresslevel=4, mtime=0)).decode()


def _listing(scores: Scores, ranking: Ranking, grades: Grades) -> dict[str, object]:
    """Its long lists are generators, so that only their JSON is ever held."""
    labels = {
        kind: in_order(label for run in scores.runs for label in getattr(run.slices, kind))
        for kind in ("severity", "category", "state")
    }
    labels["language"] = in_order(task.language for task in grades.tasks)
    labels["round"] = in_order(str(task.round) for task in grades.tasks)
    return {
        "measure": scores.measure,
        "labels": labels,
        "tasks": (task._asdict() for task in grades.tasks),
        "reviewers": [
            {
                "name": sample.name,
                "contends": sample in contenders(ranking.ranked, grades),
                "results": task_results(sample, ranking, grades),
            }
            for sample in ranking.samples
        ],
    }
