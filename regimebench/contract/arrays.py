"""The array type of every signature."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
