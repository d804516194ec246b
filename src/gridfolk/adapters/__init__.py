"""gridfolk worlds behind the interfaces of other libraries. Adapters hold no rules."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
