import base64
import gzip
import io
import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.any_answer import any_answer
from tests.github.conftest import clock, github  # noqa: F401
from tests.github.made_up import REPO, made_up_pull
from tests.model_server import Raw, completion, prompt_of


def marked_pull(number, repo=REPO):
    """Each of its texts holds a word that no other pull request has, so that a search can tell what is left of it."""
    saved = json.dumps(made_up_pull(number, repo, title=f"Add total {word(number)}", body=f"For {word(number)}."))
    saved = saved.replace("def total(", f"def {word(number)}(").replace("which is a bug", f"a bug in {word(number)}")
    return json.loads(saved)


def word(number):
    return f"zebra{number}x"


def save(*pulls, folder="saved", as_repo=None, repo_id=None):
    for saved in pulls:
        repo = saved["pull"]["base"]["repo"]
        repo |= {"full_name": as_repo or repo["full_name"], "id": repo_id}
        path = Path(folder, repo["full_name"].replace("/", "__"), f"{saved['pull']['number']}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(saved))


@pytest.fixture
def build(mcr):
    def run(*pulls, folder="saved", by="offline", **names):
        save(*pulls, folder=folder, **names)
        return mcr("build", "--from", folder, "--annotator", by, "--undated-text=show", "--json").json

    return run


def echoing(body):
    """Any role's answer, which quotes the marked words of its prompt as a model would."""
    words = " ".join(sorted(set(re.findall(r"zebra\d+x", prompt_of(body)))))
    answer = json.dumps(any_answer(body)).replace("A made-up answer", f"A bug in {words}")
    if comments := re.findall(r"\b85899\d{5}\b", prompt_of(body)):
        answer = answer.replace('"comments": [1]', f'"comments": [{comments[0]}]')
    return answer


def _layers(content):
    """The bytes, and all that is compressed in them."""
    yield content
    if content.startswith(b"PK"):
        with ZipFile(io.BytesIO(content)) as archive:
            yield from (layer for name in archive.namelist() for layer in _layers(archive.read(name)))
    yield from (gzip.decompress(base64.b64decode(packed)) for packed in re.findall(rb">(H4sI[\w+/=]+)<", content))


def traces(root, signs):
    """The files that hold any of these texts."""
    wanted = re.compile(
        "|".join(rf"{re.escape(sign)}(?!\d)" if "#" in sign else re.escape(sign) for sign in signs).encode()
    )
    files = (path for path in root.rglob("*") if path.is_file())
    return {
        it.relative_to(root)
        for it in files
        if any(map(wanted.search, [bytes(it.relative_to(root)), *_layers(it.read_bytes())]))
    }


class Snapshots:
    """As a server's reply: it names the exact model, whose suffix a test can change."""

    snapshot = "january"

    def __call__(self, body):
        return Raw(completion(echoing(body)).body | {"model": f"{body['model']}-{self.snapshot}"})
