"""Simulated weather in the layouts that the CHIRPS and AgERA5 services send."""

import zipfile

from tests.simulate.netcdf import Layout, write_netcdf
from tests.simulate.prism_layout import write_prism

AGERA5 = {
    "tmin": ("Temperature-Air-2m_Min-24h", "Temperature_Air_2m_Min_24h", "K"),
    "tmax": ("Temperature-Air-2m_Max-24h", "Temperature_Air_2m_Max_24h", "K"),
    "precip": ("Precipitation-Flux", "Precipitation_Flux", "mm"),
}


def write_agera5(path, field, variable, days):
    """A zip with a file for each day."""
    prefix, name, units = AGERA5[variable]
    layout = Layout(name, units, "f4", -9999, (1, 1, len(field.lon)))
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for day in days:
            file = write_netcdf(path.with_suffix(".day"), field, variable, [day], layout)
            archive.write(file, f"{prefix}_C3S-glob-agric_AgERA5_{day}_final-v2.0.0.area-subset.nc")
            file.unlink()
    return path


def write_chirps(folder, field, days):
    """Version 3's file for a month."""
    layout = Layout("precip", "mm", "f4", -9999, (1, 2, 2), time_units="days since 1980-1-1 0:0:0", south_first=True)
    name = f"chirps-v3.0.{days[0] // 10_000}.{days[0] // 100 % 100:02}.days_p05.nc"
    return write_netcdf(folder / name, field, "precip", days, layout)


def preliminary_chirps(folder, field, day):
    """The bytes of a day's GeoTIFF."""
    (rain,) = [it for it in write_prism(folder, field, [day], "geotiff") if "ppt" in it.name]
    with zipfile.ZipFile(rain) as archive:
        return archive.read(f"{rain.stem}.tif")
