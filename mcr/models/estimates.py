"""What a call that was not sent would use."""

from collections import defaultdict
from functools import cached_property
from itertools import islice

from mcr.models.prices import cost_of
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.tokens import BYTES, or_bytes
from mcr.records.reviews import Usage
from mcr.settings import Settings
from mcr.storage.store import Table

USUAL_OUTPUT_TOKENS = 600
_SAMPLE = 2000  # keys are hashes, so the first replies are a fair sample


class Estimator:
    def __init__(self, settings: Settings, replies: Table[Reply]) -> None:
        self._settings, self._replies = settings, replies

    def usage(self, request: Request) -> Usage:
        model = request.model
        output = self._mean_output.get((request.stage, model.name), USUAL_OUTPUT_TOKENS)
        # Only a dry run is worth a download.
        tokenizer = or_bytes(self._settings.tokenizer) if self._settings.dry_run else BYTES
        usage = Usage(
            input_tokens=request.input_tokens(tokenizer),
            output_tokens=min(output, model.max_output_tokens or output),
        )
        return usage.replace(cost=cost_of(usage, model, self._settings))

    @cached_property
    def _mean_output(self) -> dict[tuple[str, str], int]:
        outputs = defaultdict(list)
        for reply in islice(self._replies.values(), _SAMPLE):
            if reply.metered:
                outputs[reply.stage, reply.model].append(reply.usage.output_tokens)
        return {group: sum(counts) // len(counts) for group, counts in outputs.items()}
