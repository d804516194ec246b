"""What code written for a peer is told when it reaches for a member that gridfolk's class does not serve."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar


class PeerMembers:
    ABSENT: ClassVar[Mapping[str, str]] = {}
    """From names, with spaces between them, to what to use instead. The manual's table is made from it."""

    # Hidden from mypy, which would take any name for a member.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            for names, advice in self.ABSENT.items():
                if name in names.split():
                    raise AttributeError(f"gridfolk's {type(self).__name__} has no {name!r}: {advice}")
            # Raises the usual error, or that of a property.
            return object.__getattribute__(self, name)


class PeerSettings(PeerMembers):
    """Shows settings as attributes, as the peer does. Setting one later draws a warning."""

    _shown_settings: frozenset[str] = frozenset()

    def _show_settings(self, settings: Mapping[str, Any]) -> None:
        # A subclass may have set some for its own use.
        vars(self).update({**settings, **vars(self)}, _shown_settings=frozenset(settings))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._shown_settings:
            message = f"setting {name} does not change how {type(self).__name__} works, once it is made"
            warnings.warn(message, stacklevel=2)
        super().__setattr__(name, value)
