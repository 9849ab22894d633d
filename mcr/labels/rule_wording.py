"""Recognising a defect that was mined offline. Its text quotes a fix, and does not say what was wrong."""

from mcr.records.tasks import Defect

# Its description starts with one of these.
WITH_MESSAGE, WITHOUT_MESSAGE = "A later fix says: ", "A later commit fixed this."


def is_worded_by_rules(defect: Defect) -> bool:
    """This stops being true once a model or a person has described the defect."""
    return defect.source == "fix" and defect.description.startswith((WITH_MESSAGE, WITHOUT_MESSAGE))
