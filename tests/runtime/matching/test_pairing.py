"""The pairing of expected things with actual ones."""

import itertools
import random

from gatewright.runtime.matching.pairing import best_pairs, ordered_pairs


def random_table(generator):
    height = generator.randint(1, 4)
    width = generator.randint(1, 4)
    return [[generator.choice([0, 0, 1, 2, 5]) for _ in range(width)] for _ in range(height)]


def every_pairing(table):
    """Yield each way to pair rows with columns. A column beyond the table leaves a row alone."""
    height = len(table)
    width = len(table[0])
    for columns in itertools.permutations(range(width + height), height):
        yield [(row, column) for row, column in enumerate(columns) if column < width]


def is_in_order(pairs):
    columns = [column for _, column in pairs]
    return columns == sorted(columns)


def total(table, pairs):
    return sum(table[row][column] for row, column in pairs)


def test_pairing_finds_what_trying_every_pairing_does():
    generator = random.Random(1)
    for _ in range(200):
        table = random_table(generator)
        pairings = list(every_pairing(table))
        best = max(total(table, pairs) for pairs in pairings)
        best_in_order = max(total(table, pairs) for pairs in pairings if is_in_order(pairs))
        assert total(table, best_pairs(table)) == best
        assert total(table, ordered_pairs(table)) == best_in_order
