"""`er.fuse`: a function as one plan where that is proved right, and otherwise in segments.

| Module | Job |
|---|---|
| `fuse` | The decorator, and the choice between the ways to run |
| `code`, `libraries` | What a function's bytecode names, and whose code a thing is |
| `readers`, `shadows`, `replay` | One plan: outline a call, rebuild that alone, and trace it |
| `survey`, `dressing`, `running` | Python each time: find the arrays, and swap in stand-ins |
| `session`, `segments` | Python each time: the rules of a tape, and its plans |
| `namespace`, `snapshot`, `errors`, `explanation` | What both ways share, and `explain` |

It may import `tracing` and everything below.
"""
