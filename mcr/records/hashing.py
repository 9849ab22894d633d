"""Hashes of content. Equal content gives an equal hash on any machine."""

import hashlib
from functools import lru_cache

from pydantic_core import to_json


def digest(*parts: object) -> str:
    """Hash records and JSON values. Mappings are hashed in their own order."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


@lru_cache(maxsize=512)
def text_digest(*texts: str) -> str:
    """The same as `digest`. Judging and scoring a pull request ask for each of its hashes many times."""
    return digest(*texts)


def seeded_fraction(*parts: object) -> float:
    """A number in [0, 1) that depends on these values alone, so samples survive a refresh."""
    return int(digest(*parts)[:12], 16) / 16**12
