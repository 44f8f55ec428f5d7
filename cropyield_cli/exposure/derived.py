"""Daily variables that are computed from others. Each function has its variable's name, and takes the cells' days."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.kernels import Days, Reals
from cropyield_cli.variables import TMAX, TMIN


def saturation(temperature: Reals) -> NDArray[Any]:
    """The saturation vapour pressure in kPa at a temperature in °C (FAO paper 56, equation 11)."""
    return 0.6108 * np.exp(17.27 * temperature / (temperature + 237.3))


def mean_saturation(weather: Days) -> Reals:
    """The day's mean saturation vapour pressure in kPa (equation 12)."""
    return (saturation(weather[TMIN]) + saturation(weather[TMAX])) / 2


def vpd(weather: Days) -> Reals:
    """The vapour pressure deficit in kPa, from the dew point (equation 14), humidity (19) or else tmin (48)."""
    saturated = mean_saturation(weather)
    if "humidity" in weather and "dewpoint" not in weather:
        return saturated * np.maximum(1 - weather["humidity"] / 100, 0)
    dewpoint = weather["dewpoint"] if "dewpoint" in weather else np.minimum(weather[TMIN], weather[TMAX])
    return np.maximum(saturated - saturation(dewpoint), 0)
