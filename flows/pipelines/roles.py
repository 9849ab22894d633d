"""The models that the settings give a role, and the check that their servers offer them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from mcr.evaluation.runs.versions import split_history
from mcr.models.availability import has_answered, require_offered, was_just_offered
from mcr.models.models import Model, is_model, resolve_model
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.settings import Settings
from mcr.settings.calls import Endpoint, Role

ROLES: tuple[Role, ...] = ("annotator", "reviewer", "judge", "fixer")


class RoleChoice(NamedTuple):
    """Whoever plays a role: a model, a program or a built-in."""

    role: Role
    spec: str
    endpoint: Endpoint | None = None

    def model(self, settings: Settings) -> Model:
        return resolve_model(settings, self.role, self.spec, self.endpoint)


def role_choices(settings: Settings, roles: tuple[Role, ...] = ROLES) -> Iterator[RoleChoice]:
    for role in roles:
        given = getattr(settings, role) or ()
        for name in (given,) if isinstance(given, str) else given:
            if role != "reviewer":
                yield RoleChoice(role, name)
            elif named := settings.reviewers.get(name := split_history(name)[0]):
                yield RoleChoice(role, named.model, named)
            else:
                yield RoleChoice(role, name)


def check_models(settings: Settings, calls: Calls, roles: tuple[Role, ...], before_a_crawl: bool = False) -> None:
    """Stops on a retired or unknown model, before any source is read.

    A model that has answered here may have nothing left to answer, so the check is left to its first call. It is still
    checked where a crawl would come before that call, or reviews before a judge's.
    """
    workspace = settings.workspace
    models = list(_reachable_models(settings, roles))
    doubtful = [model for _, model in models if not was_just_offered(model, workspace)]
    if not before_a_crawl:
        doubtful = [model for model in doubtful if not has_answered(model, workspace)]
    judges = [model for role, model in models if role == "judge" and doubtful]
    require_offered([*doubtful, *judges], calls, workspace)


def check_quoted_models(settings: Settings, calls: Calls, estimate: Spend) -> None:
    """A dry run gives no price for calls that could not be made."""
    asked = {stage.model for stage in estimate.stages if stage.remaining.calls}
    models = (model for _, model in _reachable_models(settings, ROLES) if model.name in asked)
    require_offered(models, calls, settings.workspace)


def _reachable_models(settings: Settings, roles: tuple[Role, ...]) -> Iterator[tuple[Role, Model]]:
    """Request files need no server, and a dry run needs no API key."""
    if settings.write_requests or settings.read_answers:
        return
    for choice in role_choices(settings, roles):
        if is_model(choice.spec):
            model = choice.model(settings)
            if not model.api_key_env or os.environ.get(model.api_key_env, "").strip():
                yield choice.role, model
