import math

import numpy as np
import pytest

from gridfolk.plugins.compiler import program


@pytest.fixture
def without_numba(monkeypatch):
    """Python runs the kernels' text, which tests the translation at a hundredth of the cost."""

    def load(translation):
        defined = {}
        exec(translation.source, {**translation.called, "np": np, "math": math}, defined)
        return np.errstate(all="ignore")(defined.popitem()[1])

    monkeypatch.setattr(program, "load_kernel", load)
    monkeypatch.setattr(program, "specialise", lambda function, arguments: function)
