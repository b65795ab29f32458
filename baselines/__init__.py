"""What our agents are measured against. Only this subpackage may know the true car."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
