"""Real data that ships with bayeval."""

from importlib import resources

import pandas as pd

__all__ = ["bikeshare"]


def bikeshare() -> pd.DataFrame:
    """Daily rides at Capital Bikeshare, Washington D.C., on the 731 days of 2011 and 2012.

    Aggregated to days from the hourly UCI Bike Sharing data set (Hadi Fanaee-T and João Gama, 2013,
    doi:10.1007/s13748-013-0040-3), under CC BY 4.0.

    | Column | Meaning |
    | --- | --- |
    | `date`, `year`, `day_of_week`, `weekend`, `holiday` | The day |
    | `temp_feel` | The apparent temperature in °F: the source's normalised value times 50 °C |
    | `humidity` | A percentage |
    | `windspeed` | The source's normalised value times 67 |
    | `rides`, `casual_rides` | Rides by registered riders, and by the others |
    """
    with resources.files(__name__).joinpath("bikeshare_daily.csv").open("rb") as file:
        return pd.read_csv(file, parse_dates=["date"])
