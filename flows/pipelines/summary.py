"""How a pipeline runs each stage, and the summary of them all."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import SerializeAsAny

from mcr.display.summary import Summary, paragraphs

if TYPE_CHECKING:
    pass

StageRunner = Callable[[str, Callable[[], Summary]], Summary]
_SHOWN_ONLY_IF_UNFINISHED = {"select", "check", "prompts", "review", "judge"}


class PipelineSummary(Summary):
    """Its JSON has the fields of its main stage, and every stage under `stages`."""

    stages: dict[str, SerializeAsAny[Summary]]
    main: str

    @property
    def exit_status(self) -> int:
        return max(stage.exit_status for stage in self.stages.values())

    def markdown(self) -> str:
        """The outcome. Each stage's full account is its Prefect artifact, and what its own command prints."""
        scores_first = sorted(
            self.stages, key=lambda name: (name != "decide", not hasattr(self.stages[name], "opening"))
        )
        return paragraphs(*(_in_brief(name, self.stages[name]) for name in scores_first))

    def to_json(self, indent: int | None = None) -> str:
        stages: dict[str, Any] = {name: json.loads(stage.to_json()) for name, stage in self.stages.items()}
        return json.dumps(stages.pop(self.main) | {"stages": stages}, indent=indent)


def _in_brief(name: str, stage: Summary) -> str:
    if name in _SHOWN_ONLY_IF_UNFINISHED and not stage.exit_status:
        spend = getattr(stage, "spend", None)
        return paragraphs(getattr(stage, "reuse", None), spend.markdown() if spend else None)
    return stage.in_brief()


def directly(name: str, stage: Callable[[], Summary]) -> Summary:
    return stage()
