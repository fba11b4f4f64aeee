# conda env create -f environment.yml && conda activate atrlib && make test BIN=$CONDA_PREFIX/bin
name: atrlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - cvxpy>=1.5.3
  - distributed>=2024.10
  - h5netcdf>=1.4
  - h5py
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jinja2>=3.1
  - joblib>=1.4
  - jupyterlab>=4.2
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - numba>=0.61,<0.69
  - numpy>=2.2
  - packaging>=23
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=11
  - py-opencv>=4.10=headless*
  - pytest
  - pytest-xdist
  - python-xxhash>=3.5
  - scikit-image>=0.24
  - scikit-learn>=1.6
  - scipy>=1.14
  - seaborn-base>=0.13
  - threadpoolctl>=3.5
  - tifffile>=2024.8
  - tomli-w>=1
  - tqdm>=4.66
  - xarray>=2025.9.1
  - pip
  - pip:
      - --editable .
