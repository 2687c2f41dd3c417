"""How the default prior of a season's quicker waves is scaled to the outcome.

Under vague priors they would repeat one year's accidents in every forecast, and under any fixed tight ones a real peak,
such as December's, would be put down to the time terms. So the outcome says how rough its season is.
"""

import numpy as np

from bayeval.support.arrays import Floats

_MOST_SDS = 2.0
_SMALLEST_SCALE = 1e-6


def wave_scales(numbers: Floats, sizes: Floats) -> Floats:
    """`sizes` are the outcome's slopes on each standardised wave alone, on the scale of the link.

    Scales fall as one over a wave's number, as the waves of a step do, but leave room for any that stands out.
    """
    roughness = np.sqrt(np.mean((numbers * sizes) ** 2))
    return np.maximum(roughness / numbers, sizes / _MOST_SDS).clip(_SMALLEST_SCALE)
