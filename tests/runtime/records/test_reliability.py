"""The estimators of pass^k and pass@k."""

import pytest
from scipy import stats

from gatewright.runtime.records.reliability import pass_at_k, pass_hat_k


def test_pass_k_uses_the_unbiased_estimators():
    assert (pass_hat_k(2, 4, 2), pass_at_k(2, 4, 2)) == pytest.approx((1 / 6, 5 / 6))
    chances = stats.binom.pmf(range(7), 6, 0.3)
    assert chances @ [pass_hat_k(n, 6, 3) for n in range(7)] == pytest.approx(0.3**3)
    assert chances @ [pass_at_k(n, 6, 3) for n in range(7)] == pytest.approx(1 - 0.7**3)
    with pytest.raises(ValueError, match="number of trials"):
        pass_hat_k(2, 4, 5)
