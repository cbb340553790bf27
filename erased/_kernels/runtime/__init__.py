"""The base of every kernel: views, steps, the loop planner, threads and machine details.

It depends on no kernel and on no ndarray. `processor.h` wraps what is specific to the processor,
and `system.h` the operating system. `loop_types.pxd` declares the inner loops' signatures.
"""
