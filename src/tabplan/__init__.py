"""Planning and learning with tabular methods. `__init__.pyi` lists the public names."""

import lazy_loader

__version__ = "0.9.0"

# Names load on first use, so that `tabplan --help` does not wait for NumPy and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
