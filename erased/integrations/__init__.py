"""Hooks into other libraries. Each imports its library, and may import any of erased."""
