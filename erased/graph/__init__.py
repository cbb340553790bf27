"""The typed graph (`values`, `views`), and one file for each pass that compiles it to steps.

An eager op is a graph of a few values, and a program is a larger one. `compiler` has the passes in
order, and `listing` prints what each makes. It may import `lowering`.
"""
