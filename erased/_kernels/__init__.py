"""The compiled engine. Nothing here is public. docs/design.md lists its folders and layers."""

try:
    from erased._kernels.runtime import machine as machine
except ImportError as error:
    raise ImportError(
        "erased's compiled modules are missing. In a source checkout, run `make install` and use "
        ".venv/bin/python, or `pip install .` and start Python from another directory."
    ) from error
