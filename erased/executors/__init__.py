"""The contract for running ops somewhere else, and the executor that runs them here, on `ops`."""
