"""Daily weather at the regions' centres by MetPy's inverse distance weighting, with no checks and no levels."""

import sys
from datetime import date

import numpy as np
import pandas as pd
from metpy.interpolate import inverse_distance_to_points


def kilometres(places: pd.DataFrame) -> np.ndarray:
    return 111.2 * np.column_stack([places["lon"] * np.cos(np.radians(41)), places["lat"]])


weather, regions, first, last = sys.argv[1:]
period = [("date", ">=", date(int(first), 1, 1)), ("date", "<=", date(int(last), 12, 31))]
daily = pd.read_parquet(f"{weather}/ushcn_station_daily.parquet", filters=period)
daily = daily.merge(pd.read_csv(f"{weather}/ushcn_stations.csv")[["station", "lon", "lat"]])
centres = kilometres(pd.read_parquet(regions))
for column in ("tmin_c", "tmax_c", "prcp_mm"):
    days = [
        inverse_distance_to_points(kilometres(day), day[column].to_numpy(), centres, 150, min_neighbors=1)
        for _, day in daily.dropna(subset=column).groupby("date")
    ]
    print(column, np.nanmean(days))
