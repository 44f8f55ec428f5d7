"""Faults that show only in a station's whole record: runs that mean "missing", inches, and exchanged temperatures."""

from collections.abc import Collection

import numpy as np

from cropyield_cli.datasets.plausible import check_order
from cropyield_cli.findings import Findings
from cropyield_cli.ingest.stations.gather import Stations, note_days
from cropyield_cli.ingest.weather_faults import check_not_inches, note_no_rain, stuck_days
from cropyield_cli.variables import RAIN, TEMPERATURES, TMAX, TMIN


def clean(stations: Stations, accepted: Collection[str], where: str, findings: Findings) -> None:
    """Corrects the values in place."""
    for variable, values in stations.values.items():
        if variable in accepted:
            continue
        if variable == RAIN:
            check_not_inches(values, stations.dates, stations.names, where)
            note_no_rain(values, findings)
        for row, days in list(stuck_days(variable, values, stations.dates, stations.places[:, 1])):
            reason = f"a run of {values[row, days[0]]:g} too long to be weather; left out"
            advice = f"If it is real, say `accept: [{variable}]`."
            note_days(findings, reason, stations.names[row], variable, stations.dates[days], warn=advice)
            values[row, days] = np.nan
    if stations.values.keys() >= set(TEMPERATURES):
        _put_in_order(stations, where, findings)


def _put_in_order(stations: Stations, where: str, findings: Findings) -> None:
    """Swaps tmin and tmax where they are exchanged. An average over stations would hide an exchanged pair."""
    tmin, tmax = stations.values[TMIN], stations.values[TMAX]
    check_order(tmin, tmax, where, lambda row, day: f"station {stations.names[row]} on {stations.dates[day]}")
    swapped = tmin > tmax
    tmin[swapped], tmax[swapped] = tmax[swapped], tmin[swapped]
    for row in np.flatnonzero(swapped.any(axis=1)):
        note_days(
            findings, "tmin above tmax; swapped", stations.names[row], "temperature", stations.dates[swapped[row]]
        )
