from typing import Annotated

from pydantic import Field, StringConstraints

from mcr.settings.base import Section
from mcr.settings.trust import Harmless

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=60)]


class AuditSettings(Section):
    labeller: Harmless[Name | None] = Field(
        None, description="Store your decisions under this name. The default is your login."
    )
    settle: Harmless[bool] = Field(
        False,
        description="Show only what labellers differ on or have settled, with their answers, and make the final "
        "decision.",
    )
