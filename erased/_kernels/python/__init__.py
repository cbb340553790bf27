"""Where Python objects meet the kernels: arrays, layouts, a plan's checks, caches and the C API.

It may import `runtime`. It runs any step, and so needs no kernel.
"""
