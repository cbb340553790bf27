"""The interface for running ops on other back ends, and the default executor, for the CPU."""
