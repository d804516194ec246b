"""What serves only a peer's API. Users reach it through the peers' own import paths."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
