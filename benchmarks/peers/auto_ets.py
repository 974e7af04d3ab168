"""AutoETS for each series: fitted once before the test stretch, and run up to each origin.

Arguments: a table of series, time and y; one of series and origin; the horizon; the season.
"""

import sys

import pandas as pd
from statsforecast.models import AutoETS

_LONGEST_PAST = 2_000

table, origins = (pd.read_csv(path) for path in sys.argv[1:3])
horizon, season = map(int, sys.argv[3:5])
print("series,origin,step,theirs")
for (name, rows), (_, own) in zip(table.groupby("series"), origins.groupby("series"), strict=True):
    pasts = {at: rows.y[rows.time <= at].to_numpy(float)[-_LONGEST_PAST:] for at in own.origin}
    model = AutoETS(season_length=season).fit(pasts[min(pasts)])
    for origin, past in pasts.items():
        for step, value in enumerate(model.forward(past, horizon)["mean"], 1):
            print(name, origin, step, value, sep=",")
