"""Asking a server whether it still offers a model, which costs nothing."""

import logging
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from mcr.errors import McrError
from mcr.models.models import Model
from mcr.models.providers.model_lists import Listing
from mcr.models.questions import CallError
from mcr.models.replies import Reply
from mcr.models.session import Calls
from mcr.records.base import Record
from mcr.storage.workspace import Workspace

log = logging.getLogger(__name__)

_WARNING_TIME = timedelta(days=60)
_FRESH_FOR = timedelta(days=1)


class _Offer(Record):
    """When the server last offered a model."""

    at: datetime
    shutdown: date | None = None


def listing_of(model: Model, calls: Calls) -> Listing:
    """Raises `McrError` for a model that is retired or unknown, or a refused API key. An outage tells nothing."""
    try:
        listing = calls.look_up(model)
    except CallError:
        return Listing()
    if listing.retired:
        when = f" on {listing.shutdown}" if listing.shutdown else ""
        raise McrError(f"{model.spec} was shut down{when}; name a model that {model.base_url} offers today")
    if listing.exists is False and not model.unlisted:
        raise McrError(
            f"{model.spec} is unknown or retired: {model.base_url} does not list it. Name one that it lists. "
            "If the server takes this name all the same, set unlisted = true under [roles.ROLE] in mcr.toml"
        )
    return listing


def require_offered(models: Iterable[Model], calls: Calls, workspace: Workspace) -> None:
    for model in {str(model): model for model in models}.values():
        shutdown = listing_of(model, calls).shutdown
        now = datetime.now(UTC)
        if shutdown and shutdown - now.date() < _WARNING_TIME:
            log.warning("%s will be shut down on %s.", model.spec, shutdown)
        if not calls.counts_only:
            workspace.table("offers", _Offer).put(str(model), _Offer(at=now, shutdown=shutdown))


def has_answered(model: Model, workspace: Workspace) -> bool:
    return workspace.exists and any(reply.model == model.name for reply in workspace.table("replies", Reply).values())


def was_just_offered(model: Model, workspace: Workspace) -> bool:
    offer = workspace.table("offers", _Offer).get(str(model)) if workspace.exists else None
    now = datetime.now(UTC)
    return offer is not None and now - offer.at < _FRESH_FOR and (not offer.shutdown or now.date() < offer.shutdown)
