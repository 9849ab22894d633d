# ruff: noqa: F405
"""Turn pull requests into a multi-round code review benchmark, and score AI reviewers on it.

The names in `__all__`, and the flows of `mcr.flows.definitions`, are the public API. All else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = [
    "Build",
    "DatasetRow",
    "Defect",
    "Evaluation",
    "Finding",
    "Location",
    "McrError",
    "RunComparison",
    "ScoreSummary",
    "Settings",
    "State",
    "Summary",
    "Tables",
    "Task",
    "build",
    "compare",
    "evaluate",
    "load_settings",
    "read_dataset",
    "review",
    "score",
    "tables",
]

if TYPE_CHECKING:
    from mcr.flows.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Names are loaded on first use, so that the command line starts quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'mcr' has no attribute {name!r}")
        return getattr(import_module("mcr.flows.api"), name)

    def __dir__() -> list[str]:
        """This lets a notebook complete the names before any is loaded."""
        return [*__all__, "__version__"]
