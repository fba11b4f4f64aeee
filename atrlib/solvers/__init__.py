"""Equation 12 of Karine et al.: the fast exact solver and its cone-program reference."""

from atrlib.solvers.coding import SOLVERS, code_block, duality_gap, sparse_code
from atrlib.solvers.dictionary import Dictionary, InfeasibleError

__all__ = ["SOLVERS", "Dictionary", "InfeasibleError", "code_block", "duality_gap", "sparse_code"]
