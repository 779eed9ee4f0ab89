"""How often a chain visits its states, as closely as an estimate needs."""

import numpy as np
from scipy.sparse import csr_array, eye_array, tril
from scipy.sparse.linalg import LinearOperator, gmres, splu

from certmdp.kernels.arrays import Floats, floats


def rough_visits(moves: csr_array, start: Floats, discount: float) -> tuple[Floats, bool]:
    """Solve d (I - g P) = start roughly, and say whether that converged.

    An exact factor would fill in on a large random model.
    """
    system = (eye_array(len(start)) - discount * moves).T.tocsc()
    # Gauss-Seidel's triangle carries visits far along the order of the states.
    triangle = splu(tril(system, format="csc"), "NATURAL", diag_pivot_thresh=0.0)
    guess = LinearOperator(system.shape, triangle.solve, dtype=float)
    visits, failure = gmres(system, start, rtol=1e-4, restart=60, maxiter=5, M=guess)
    return floats(np.abs(visits)), not failure
