"""Names for the groups of a study of US counties, which their files give only as codes."""

import numpy as np
import pandas as pd

# fmt: off
STATES = {
    "01": ("Alabama", 33, -87), "02": ("Alaska", 61, -150), "04": ("Arizona", 34, -112), "05": ("Arkansas", 35, -92),
    "06": ("California", 37, -120), "08": ("Colorado", 39, -106), "09": ("Connecticut", 42, -73),
    "10": ("Delaware", 39, -76), "11": ("District of Columbia", 39, -77), "12": ("Florida", 29, -83),
    "13": ("Georgia", 33, -83), "15": ("Hawaii", 21, -157), "16": ("Idaho", 44, -115), "17": ("Illinois", 40, -89),
    "18": ("Indiana", 40, -86), "19": ("Iowa", 42, -93), "20": ("Kansas", 38, -98), "21": ("Kentucky", 38, -85),
    "22": ("Louisiana", 31, -92), "23": ("Maine", 45, -69), "24": ("Maryland", 39, -77),
    "25": ("Massachusetts", 42, -72), "26": ("Michigan", 44, -85), "27": ("Minnesota", 46, -94),
    "28": ("Mississippi", 33, -90), "29": ("Missouri", 38, -92), "30": ("Montana", 47, -110),
    "31": ("Nebraska", 42, -100), "32": ("Nevada", 39, -117), "33": ("New Hampshire", 44, -72),
    "34": ("New Jersey", 40, -75), "35": ("New Mexico", 34, -106), "36": ("New York", 43, -76),
    "37": ("North Carolina", 36, -79), "38": ("North Dakota", 47, -100), "39": ("Ohio", 40, -83),
    "40": ("Oklahoma", 36, -97), "41": ("Oregon", 44, -121), "42": ("Pennsylvania", 41, -78),
    "44": ("Rhode Island", 42, -72), "45": ("South Carolina", 34, -81), "46": ("South Dakota", 44, -100),
    "47": ("Tennessee", 36, -86), "48": ("Texas", 31, -99), "49": ("Utah", 39, -112), "50": ("Vermont", 44, -73),
    "51": ("Virginia", 38, -79), "53": ("Washington", 47, -120), "54": ("West Virginia", 39, -81),
    "55": ("Wisconsin", 45, -90), "56": ("Wyoming", 43, -108), "72": ("Puerto Rico", 18, -66),
}
"""By FIPS code: the name, and roughly the latitude and longitude of the middle."""
# fmt: on
REACH = 8
"""Degrees from a state's middle within which its counties lie."""


def state_names(regions: pd.DataFrame) -> dict[str, str]:
    """By group, if each is one state's counties. Other countries have five-digit ids too, so places must agree."""
    names, states, places = {}, regions.index.str[:-3].to_numpy(), regions[["lat", "lon"]].to_numpy()
    for group, rows in regions.groupby("group").indices.items():
        codes = set(states[rows])
        if len(codes) > 1 or (code := codes.pop()) not in STATES or len(str(group)) > 2:
            return {}
        if np.abs(np.median(places[rows], axis=0) - STATES[code][1:]).max() > REACH:
            return {}
        names[str(group)] = STATES[code][0]
    return names if len(set(names.values())) == len(names) else {}


def state_of_counties(regions: pd.DataFrame) -> pd.Series:
    """By region, however the study groups them. Empty unless all are US counties."""
    by_state = regions.assign(group=regions.index.str[:-3])
    return by_state["group"].map(state_names(by_state)).dropna()
