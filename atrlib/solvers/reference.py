"""Equation 12 as the paper solves it: a second-order cone program."""

import threading

import numpy as np
from scipy import sparse

from atrlib.solvers.dictionary import Dictionary, InfeasibleError

_ONE_AT_A_TIME = threading.Lock()  # cvxpy numbers its variables through a global counter.


def cone_program(
    dictionary: Dictionary, signals: np.ndarray, epsilon: float, strict: bool = True
) -> sparse.csr_array:
    """Solve each signal with cvxpy and Clarabel. Slow, and independent of the fast solver."""
    import cvxpy

    atoms = dictionary.atoms.astype(float)
    codes = [sparse.csr_array((0, len(atoms)))]
    for signal in signals.astype(float):
        with _ONE_AT_A_TIME:
            code = cvxpy.Variable(len(atoms))
            within = cvxpy.norm2(signal - atoms.T @ code) <= epsilon
            problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.norm1(code)), [within])
            problem.solve(solver=cvxpy.CLARABEL, max_threads=1)
        if code.value is None and strict:
            raise InfeasibleError(f"The problem is {problem.status} at epsilon {epsilon:.4g}.")
        values = np.linalg.lstsq(atoms.T, signal)[0] if code.value is None else code.value
        codes.append(sparse.csr_array(np.atleast_2d(values)))
    return sparse.vstack(codes, format="csr")
