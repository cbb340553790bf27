"""The typed graph that ops build: its nodes (`values`, `views`), and questions about it.

An eager op is a graph of a few values, and a program is a larger one. `compiler` makes it steps.
"""
