import re

import pytest

from tests.model_server import prompt_of


def offered(body, letter):
    """The texts of a prompt's defects or findings, by number."""
    blocks = re.findall(rf'<untrusted name="{letter}(\d+)">\n(.*?)\n</untrusted>', prompt_of(body), re.DOTALL)
    return {int(number): text for number, text in blocks}


def pair(defect=1, finding=1, confidence="high"):
    return {"defect": defect, "finding": finding, "reason": "The same flaw.", "confidence": confidence}


def by_last_word(body):
    """A judge to whom texts that end alike are the same problem, and other findings valid if they say `real`."""
    findings = offered(body, "F")
    if '"rulings"' in prompt_of(body):
        return {
            "rulings": [{"finding": at, "reason": "Seen.", "valid": "real" in text} for at, text in findings.items()]
        }

    def alike(letter):
        others = offered(body, letter)
        return [(at, f) for at in others for f in findings if others[at].split()[-1] == findings[f].split()[-1]]

    return {
        "matches": [pair(*numbers) for numbers in alike("D")],
        "repeats": [{"earlier": at, "finding": f, "confidence": "high"} for at, f in alike("E")],
    }


@pytest.fixture
def server(model_server):
    return model_server(by_last_word)


@pytest.fixture
def scored(mcr):
    """The figures of the only run."""

    def score(*flags):
        [run] = mcr("score", "--json", "--rule", "micro", *flags, status=None).json["runs"]
        return run

    return score
