"""Compiles plug-ins' plain Python methods to kernels. It knows no world: each family fills in an `ObjectMap`.

`program.py` runs what `translation.py` makes. The translator is one object, whose classes build on each
other: writer, arithmetic, memory, arrays, containers, attributes, scopes, syntax, operations, calls.
"""

from gridfolk.plugins.compiler.library import refuse
from gridfolk.plugins.compiler.objects import Derived, Entries, Field, Holders, ObjectMap, Unrolled, map_view
from gridfolk.plugins.compiler.program import OUR_BUG, Program, checking_every_call
from gridfolk.plugins.compiler.sources import is_ours
from gridfolk.plugins.compiler.translation import Entry
