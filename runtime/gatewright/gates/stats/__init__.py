"""The statistics behind verdicts: intervals, exact tests, and the search for broken cases.

The suite is taken as fixed, and not as a sample of all possible cases. So the only noise is that
one case gives different scores from trial to trial, and old and new are compared case by case.

These words are used throughout:

- A *p-value* is the chance of a result at least as bad as the one seen, if nothing had changed.
- A *level* is the chance of a false alarm that a test may take. It raises the alarm when the
  p-value is no more than that.
- The *standard error* of a mean is how much it varies when the whole measurement is repeated.
"""
