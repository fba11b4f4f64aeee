"""Imported by the kernels' server alone, for the work that every job would otherwise repeat."""

import gc
from contextlib import suppress
from importlib import import_module

import numba

import atrlib

MODULES = (
    "atrlib.figures",
    "atrlib.runs.forking",
    "dask.array",  # xarray imports it wherever it is installed.
    "h5netcdf",
    "ipykernel.debugger",
    "ipykernel.kernelapp",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "pandas.io.formats.style",
)

gc.disable()
try:
    for name in dir(atrlib):
        getattr(atrlib, name)
    for name in MODULES:
        with suppress(ImportError):
            import_module(name)
    numba.njit(lambda: None)()  # numba builds its tables of types and operations on first use.
    gc.freeze()
finally:
    gc.enable()
