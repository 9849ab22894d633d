"""How a defect that was mined offline is known. Its text quotes a fix, and does not say what was wrong."""

from mcr.records.tasks import Defect

WITH_MESSAGE, WITHOUT_MESSAGE = "A later fix says: ", "A later commit fixed this."  # how its description starts


def is_worded_by_rules(defect: Defect) -> bool:
    """Not once a model or a person has described it."""
    return defect.source == "fix" and defect.description.startswith((WITH_MESSAGE, WITHOUT_MESSAGE))
