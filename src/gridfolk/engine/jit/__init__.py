"""Kernels, and all use of Numba. `kernels` and `chains` are the way in, and `cache` keeps machine code.

`dispatcher`, `compiler`, `loops` and `packing` use Numba's internals. Plain mode never imports them.
"""
