"""What every kernel stands on: views, steps, the loop planner, threads and the machine.

It knows no kernel and no ndarray. `processor.h` is the door to the processor, and `system.h` to the
operating system. `loop_types.pxd` has the signatures that the inner loops keep to.
"""
