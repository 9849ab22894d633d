"""One-to-one assignment of findings to defects."""

from collections.abc import Callable, Mapping

import numpy as np

Edges = Mapping[tuple[int, int], float]  # (finding, defect): confidence


def assign(edges: Edges, finding_content: Callable[[int], str], defect_content: Callable[[int], str]) -> dict[int, int]:
    """A maximum matching as {defect: finding}. Ties go to confidence and then to content, never to order."""
    findings, defects = {finding for finding, _ in edges}, {defect for _, defect in edges}
    if len(findings) == len(defects) == len(edges):
        return {defect: finding for finding, defect in edges}
    rows, columns = sorted(findings, key=finding_content), sorted(defects, key=defect_content)
    favourites = {column: max(rows, key=lambda row: edges.get((row, column), -1)) for column in columns}
    if len(set(favourites.values())) == len(columns):
        return favourites

    from scipy.optimize import linear_sum_assignment  # slow to import, and needed only where defects compete

    one_more_pair = len(edges) + 1  # outweighs any sum of confidences
    weights = np.array(
        [[one_more_pair + edges[row, column] if (row, column) in edges else 0 for column in columns] for row in rows]
    )
    chosen = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
    return {columns[column]: rows[row] for row, column in chosen if weights[row, column]}
