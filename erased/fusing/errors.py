"""What becomes of the error that stopped a trace, once Python runs in its place."""

import functools
import re
import traceback
from typing import Any

from erased.errors import ErasedError
from erased.tracing.recorder import is_users


def last_line(error: BaseException) -> tuple[str, int | None]:
    """Where the user's code was when it was raised."""
    frames = [x for x in traceback.extract_tb(error.__traceback__) if is_users(x.filename)]
    return (frames[-1].filename, frames[-1].lineno) if frames else ("", 0)


@functools.lru_cache
def _both(theirs: Any, ours: type[ErasedError]) -> Any:
    members = {
        "__module__": theirs.__module__,
        "__init__": lambda self, error: setattr(self, "_error", error),
        "__str__": lambda self: str(self._error),
        "__getattr__": lambda self, name: getattr(self._error, name),
        "__reduce__": lambda self: self._error.__reduce__(),
    }
    return type(theirs.__name__, (ours,) if issubclass(ours, theirs) else (theirs, ours), members)


def also_as(kind: type[ErasedError], error: Exception) -> Exception:
    """`error`, with its name and text, as an instance of `kind` too."""
    if isinstance(error, ErasedError):
        return error
    kinds: Any = type(error), kind
    both: Exception = _both(*kinds)(error)
    both.args = error.args
    return both.with_traceback(error.__traceback__)


def as_reason(error: Exception) -> str:
    """What stopped a trace, without the advice, which is for those who need one."""
    text = str(error) if isinstance(error, ErasedError) else f"a trace of it met {error!r}"
    return re.sub(r" cannot be traced; .*", " cannot be part of one plan", text)
