"""Finding a model in a server's list, which need not spell it as a call does."""

import re
from collections.abc import Iterable
from datetime import date

from mcr.records.base import Record

_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|\d{3})$")


class Listing(Record):
    """What a server says of a model. `exists` is None where its list does not tell, which is no error."""

    exists: bool | None = None
    retired: bool = False
    shutdown: date | None = None


def find_model(name: str, listed: Iterable[tuple[str, Listing]], is_whole: bool = True) -> Listing:
    """The entry of that very name, or else the longest-lived of those that the name may stand for."""
    entries, name = {_plain(each): listing for each, listing in listed}, name.lower().removeprefix("models/")
    if found := entries.get(_plain(name)):
        return found
    if alike := [listing for each, listing in entries.items() if _may_stand_for(name, each)]:
        return max(alike, key=lambda listing: (not listing.retired, listing.shutdown or date.max))
    takes_any_name = len(entries) == 1 and next(iter(entries)).endswith(".gguf")  # llama.cpp lists its one file.
    return Listing(exists=False if entries and is_whole and not takes_any_name else None)


def _plain(name: str) -> str:
    return name.lower().removeprefix("models/").removesuffix(":latest")


def _may_stand_for(name: str, entry: str) -> bool:
    """Gateways take `org/model:variant` and list patterns, and makers take an alias for a dated snapshot."""
    if entry.endswith("*"):
        return name.startswith(entry[:-1])
    without_variant = name.rpartition(":")[0] if "/" in name else None  # In Ollama's `model:tag`, the tag matters.
    return entry == without_variant or _SNAPSHOT.sub("", entry) == name.removesuffix("-latest")
