"""The plug-ins that installed packages announce."""

import importlib.metadata
import inspect

from gridfolk._base.errors import PluginError

ENTRY_POINT_GROUP = "gridfolk.plugins"
_begun = False


def load_entry_points() -> None:
    """Import each announced module, and call each announced function, once in a process."""
    global _begun
    if _begun:
        return
    # Set first, since a plug-in may itself look a name up.
    _begun = True
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            if inspect.isfunction(announced := entry.load()):
                announced()
        except (Exception, SystemExit) as error:
            _begun = False
            raise PluginError.caused_by(f"loading the installed plug-in {entry.value}", error) from error
