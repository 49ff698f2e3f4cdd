"""One-to-one pairings of expected things with actual ones, for the greatest total weight."""

from collections.abc import Sequence

# A row for each expected thing and a column for each actual one. A weight of 0 forbids the pair.
WeightTable = Sequence[Sequence[float]]


def best_pairs(weights: WeightTable) -> list[tuple[int, int]]:
    """Return the best `(row, column)` pairs, where the order of the columns does not matter."""
    first_choices = []
    for row, row_weights in enumerate(weights):
        if any(row_weights):
            first_choices.append((row, row_weights.index(max(row_weights))))

    # Most often no two rows want the same column, and scipy takes half a second to import.
    chosen_columns = {column for _, column in first_choices}
    if len(chosen_columns) == len(first_choices):
        return first_choices

    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment([list(row) for row in weights], maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [(row, column) for row, column in pairs if weights[row][column]]


def ordered_pairs(weights: WeightTable) -> list[tuple[int, int]]:
    """Return the best `(row, column)` pairs in which both the rows and the columns ascend.

    This is the longest common subsequence, with weights.
    """
    if not weights:
        return []
    totals = _best_totals(weights)
    pairs = []
    row = 0
    column = 0
    while row < len(weights) and column < len(weights[0]):
        weight = weights[row][column]
        if weight and totals[row][column] == weight + totals[row + 1][column + 1]:
            pairs.append((row, column))
            row += 1
            column += 1
        elif totals[row][column] == totals[row][column + 1]:
            column += 1
        else:
            row += 1
    return pairs


def _best_totals(weights: WeightTable) -> list[list[float]]:
    """Return, for each cell, the best total of the rows and columns from that cell on."""
    height = len(weights)
    width = len(weights[0])
    totals = [[0.0] * (width + 1) for _ in range(height + 1)]
    for row in reversed(range(height)):
        for column in reversed(range(width)):
            if_paired = weights[row][column] + totals[row + 1][column + 1]
            totals[row][column] = max(if_paired, totals[row + 1][column], totals[row][column + 1])
    return totals
