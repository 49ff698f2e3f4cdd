"""Pair expected things with actual ones, one to one, for the greatest total worth."""

from collections.abc import Sequence

# A row for each expected thing, and a column for each actual one. 0 is no pair.
Table = Sequence[Sequence[float]]


def best_pairs(table: Table) -> list[tuple[int, int]]:
    """In any order."""
    favourites = [
        (row, max(range(len(worths)), key=worths.__getitem__))
        for row, worths in enumerate(table)
        if any(worths)
    ]
    # Most often no two rows want the same column, and scipy takes half a second to import.
    if len({column for _, column in favourites}) == len(favourites):
        return favourites
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment([[*row] for row in table], maximize=True)
    return [(r, c) for r, c in zip(rows.tolist(), columns.tolist(), strict=True) if table[r][c]]


def ordered_pairs(table: Table) -> list[tuple[int, int]]:
    """With no two pairs crossing."""
    height, width = len(table), len(table[0]) if table else 0
    best = [[0.0] * (width + 1) for _ in range(height + 1)]
    for row in reversed(range(height)):
        for column in reversed(range(width)):
            paired = table[row][column] + best[row + 1][column + 1]
            best[row][column] = max(paired, best[row + 1][column], best[row][column + 1])
    pairs, row, column = [], 0, 0
    while row < height and column < width:
        if (
            table[row][column]
            and best[row][column] == table[row][column] + best[row + 1][column + 1]
        ):
            pairs.append((row, column))
            row, column = row + 1, column + 1
        elif best[row][column] == best[row][column + 1]:
            column += 1
        else:
            row += 1
    return pairs
