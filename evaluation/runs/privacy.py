"""Keeps servers, paths, command lines and API keys out of a release.

The same is applied to a release that is read, so one that was written by hand chooses none of these either.
"""

import re
from typing import Any

from mcr.datasets.manifest import Provenance
from mcr.evaluation.runs.versions import Identity
from mcr.records.reviews import Review, Verdict
from mcr.storage.masking import is_secret_name

_OF_MODELS = ("model", "response_format", "params", "max_prompt_tokens", "context")
_OF_DATASETS = ("funnel", "candidates", "agreement", "licenses")
_PLACE = re.compile(r"\w+://\S+|(?<![\w.])/[\w.-]+/\S+")
UNFINISHED = "it was unfinished when the release was made"


def public_text(text: str) -> str:
    return _PLACE.sub("[left out]", text)


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {name: each for name, each in value.items() if not (is_secret_name(name) and isinstance(each, str))}
        return {name: _public(each) for name, each in kept.items() if "header" not in name.lower()}
    if isinstance(value, list | tuple):
        return [_public(each) for each in value]
    return public_text(value) if isinstance(value, str) else value


def public_identity(identity: Identity, *, is_judge: bool = False) -> Identity:
    """A model stays the same version on a colleague's server. A colleague's program is never taken for this one."""
    settings = identity.settings
    if identity.model:
        settings = {name: _public(settings[name]) for name in _OF_MODELS if name in settings}
    elif is_judge or "baseline" in settings:
        settings = _public(settings)
    else:
        settings = {"released": True}
    return identity.replace(
        settings=settings,
        watched={},
        stored_fingerprint=identity.fingerprint,
        migrated=bool(identity.model),
        released=True,
    )


def public_provenance(made: Provenance) -> Provenance:
    details = {name: made.details[name] for name in _OF_DATASETS if name in made.details}
    return made.replace(settings=_public(made.settings), details=details)


def public_review(review: Review) -> Review:
    """Leaves out a failure's message, which can quote a server or a program."""
    return review.replace(reason=UNFINISHED if review.status == "unscored" else _public(review.reason))


def public_verdict(verdict: Verdict) -> Verdict:
    return verdict.replace(error=verdict.error and UNFINISHED)
