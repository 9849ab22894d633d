from typing import Annotated

from pydantic import AfterValidator, Field

from mcr.changes.languages import LANGUAGES, language_code
from mcr.errors import unknown
from mcr.settings.base import Section, Texts
from mcr.settings.trust import Harmless

OTHER_DEPLOYMENTS = ("evaluate", "mine")  # There is also a build for each language.


def _by_deployment(schedules: dict[str, str]) -> dict[str, str]:
    crons = {language_code(name.lower().removeprefix("build-"), name): cron for name, cron in schedules.items()}
    for name in crons.keys() - {*LANGUAGES, *OTHER_DEPLOYMENTS}:
        raise ValueError(
            unknown("schedule", name, [*(each.github_name for each in LANGUAGES.values()), *OTHER_DEPLOYMENTS])
        )
    return crons


class ServeSettings(Section):
    port: int = Field(4200, gt=0, lt=65536, description="Serve the Prefect UI on this port of this machine.")
    timezone: Harmless[str] = Field("UTC", description="Read the schedules in this time zone.")
    work_pool: str | None = Field(None, description="Register the deployments on this work pool, and exit.")
    mine: Texts = Field((), description="Mine these git repositories where a command or a run names none.")
    # This holds a cron line for each deployment.
    schedules: Harmless[Annotated[dict[str, str], AfterValidator(_by_deployment)]] = {}
