"""One-to-one assignment of findings to defects."""

from collections import deque
from collections.abc import Callable, Mapping

_STEPS = 10**6  # Confidence is counted in this many steps, because whole numbers keep ties exact.

Pairs = tuple[tuple[int, int], ...]  # Each pair is (finding, defect).


def assign(
    edges: Mapping[tuple[int, int], float], finding_content: Callable[[int], str], defect_content: Callable[[int], str]
) -> dict[int, int]:
    """A maximum matching as {defect: finding}. Ties go to confidence and then to content, never to order.

    scipy would do this too, but importing its solver takes longer than scoring a few hundred tasks.
    """
    findings, defects = {finding for finding, _ in edges}, {defect for _, defect in edges}
    if len(findings) == len(defects) == len(edges):
        return {defect: finding for finding, defect in edges}
    one_more_pair = len(defects) + 1  # One more pair outweighs any sum of confidences.
    weights: dict[int, dict[int, int]] = {defect: {} for defect in sorted(defects, key=defect_content)}
    for finding in sorted(findings, key=finding_content):
        for defect in defects:
            if (finding, defect) in edges:
                weights[defect][finding] = round((one_more_pair + edges[finding, defect]) * _STEPS)
    defect_of: dict[int, int] = {}
    for defect in weights:
        defect_of.update(_best_swaps(defect, weights, defect_of))
    return {defect: finding for finding, defect in defect_of.items()}


def _best_swaps(newcomer: int, weights: dict[int, dict[int, int]], defect_of: dict[int, int]) -> Pairs:
    """The augmenting path that gains most: the newcomer takes a finding, whose defect takes another, and so on."""
    # This is the best way found so far to leave each defect unpaired.
    displaced: dict[int, tuple[int, Pairs]] = {newcomer: (0, ())}
    complete: list[tuple[int, Pairs]] = []
    queue = deque([newcomer])
    while queue:
        gain, swaps = displaced[defect := queue.popleft()]
        for finding, weight in weights[defect].items():
            path, holder = (*swaps, (finding, defect)), defect_of.get(finding)
            if holder is None:
                complete.append((gain + weight, path))
                continue
            net = gain + weight - weights[holder][finding]
            if holder not in displaced or net > displaced[holder][0]:
                displaced[holder] = net, path
                queue.append(holder)
    return max([*displaced.values(), *complete], key=lambda option: option[0])[1]
