"""The move kernel: any strided copy, keyed by item size alone.

Other kernels pack their operands through its `packer`. It may import `runtime`.
"""
