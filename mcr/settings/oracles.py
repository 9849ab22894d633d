from typing import Annotated, Literal

from pydantic import Field

from mcr.settings.base import AnyCase, Section


class OracleSettings(Section):
    oracle: Annotated[Literal["human", "addressed", "tests"], AnyCase] = Field(
        "human",
        description="What decides that a finding is right: the dataset's answer key, what the developer changed "
        "next, or tests that run.",
    )
