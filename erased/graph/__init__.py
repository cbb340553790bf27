"""Graphs of values, and the passes that compile one to a plan.

An eager op is a graph of a few values, and a program is a larger one.
"""
