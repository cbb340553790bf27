"""Compiles a graph to steps. `pipeline` lists the passes, and each has a module of its own.

The early passes take and return a `Schedule` of values, and the later ones a `TaskList` of work on
views. `listing` prints both.
"""
