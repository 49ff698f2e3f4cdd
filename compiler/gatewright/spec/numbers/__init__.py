"""The one reader of numbers, for answers and for `expected`. Start at `reading`."""
