"""Frame turns a 3D scan into a mesh and its measurements.

The names in `__init__.pyi` and those of `frame.geometry` are the public API. Each is imported on
first use, so that `import frame` and the CLI start at once.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
