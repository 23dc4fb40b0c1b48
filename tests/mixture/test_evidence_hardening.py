import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbayes as fb
from tests import awkward
from tests.awkward import REFUSED, attempt

pytestmark = pytest.mark.hardening


@given(
    st.sampled_from([fb.DirichletProcessMixture, fb.FiniteMixture]),
    st.sampled_from(["auto", "gaussian", "student_t", fb.families.Gaussian("tied")]),
    awkward.tables(st.sampled_from([1, 2, 7, 33]), st.integers(1, 3)),
    st.sampled_from([0.001, 0.001, 0.001, 5e-324, 0, np.inf, np.nan, "1"]),
)
def test_the_evidence_of_any_fit(Mixture, family, X, effort):
    model = Mixture(family=family, n_warmup=5, n_draws=10, random_state=0)
    if attempt(model.fit, X) is not REFUSED:
        evidence = attempt(model.log_evidence, effort)
        assert evidence is REFUSED or np.isfinite([evidence.value, evidence.error]).all()
