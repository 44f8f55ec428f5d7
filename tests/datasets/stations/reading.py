"""Reads station files without the rest of a study."""

import numpy as np
import pandas as pd

from cropyield_cli.datasets.stations.readers import READERS
from cropyield_cli.datasets.units import conversion
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import StationWeather


def readings_of(dataset, *paths, **settings):
    source = StationWeather(dataset=dataset, path=[str(path) for path in paths], **settings)
    return list(READERS[dataset](list(paths), source, Findings()))


def values_of(readings, variable):
    """In our units, by station and date."""
    parts = [
        pd.Series(conversion(variable, it.unit, "").apply(it.value), [np.asarray(it.station), it.date.astype(str)])
        for it in readings
        if it.variable == variable and it.covers is None
    ]
    return pd.concat(parts).sort_index()


def noted(readings, variable, words):
    """The dates on which the reader noted a reason with these words."""
    notes = ((it, rows) for it in readings if it.variable == variable for why, rows in it.notes.items() if words in why)
    return [str(date) for it, rows in notes for date in it.date[rows]]
