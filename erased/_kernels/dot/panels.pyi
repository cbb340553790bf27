from typing import Any

import numpy as np

from erased._kernels.runtime.view import View

class Frozen(np.ndarray[Any, Any]):
    forms: dict[Any, Any]

def frozen_forms(view: View) -> Any: ...
def frozen_array(view: View) -> np.ndarray[Any, Any]: ...
