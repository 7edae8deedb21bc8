import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian, blocks_of

counts = st.integers(1, 5)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=4), counts, st.integers(1, 9))
def test_every_product_matches_that_of_the_full_matrix(shapes, outputs, points):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=(m, points)) for m, _ in shapes]
    slopes = [rng.normal(size=(outputs, n, points)) for _, n in shapes]
    parts = [np.einsum("rp,ocp->oprc", *pair) for pair in zip(values, slopes, strict=True)]
    full = np.hstack([part.reshape(outputs * points, -1) for part in parts])
    ours = FactoredJacobian(np.vstack(values), np.concatenate(slopes, axis=1), blocks_of(shapes))
    errors, change = map(rng.standard_normal, full.shape)
    for found, expected in [
        (ours.transposed(), full.T),
        (ours.times(change), full @ change),
        (ours.transposed_times(errors), errors @ full),
        (np.triu(ours.row_gram()), np.triu(full @ full.T)),
        (np.triu(ours.column_gram()), np.triu(full.T @ full)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-11)
