"""Generated series for the forecast benchmark."""

import numpy as np
import pandas as pd


def shops(seed: int, count: int = 500, days: int = 730) -> pd.DataFrame:
    """Daily counts, with a week, a year, a drifting level and promotions of a few days."""
    random, dates = np.random.default_rng(seed), pd.date_range("2023-01-01", periods=days)
    size = random.normal(3.5, 0.8, (count, 1))
    week = random.normal(0, 0.2, 7) + random.normal(0, 0.1, (count, 7))
    year = random.uniform(0, 0.3, (count, 1)) * np.sin(2 * np.pi * np.arange(days) / 365.25)
    drift = random.normal(0, 0.01, (count, days)).cumsum(axis=1)
    promotion = np.repeat(random.random((count, days // 3 + 1)) < 0.12, 3, axis=1)[:, :days]
    lift = random.uniform(0.15, 0.6, (count, 1)) * promotion
    rate = np.exp(size + week[:, dates.day_of_week] + year + drift + lift)
    return pd.DataFrame(
        {
            "date": np.tile(dates.strftime("%Y-%m-%d"), count),
            "shop": np.repeat([f"S{number:03}" for number in range(count)], days),
            "promotion": promotion.ravel().astype(int),
            "sold": random.poisson(rate * random.gamma(50, 1 / 50, rate.shape)).ravel(),
        }
    )


def months(seed: int, years: int = 12) -> pd.DataFrame:
    """One short series that grows, with a season that grows along."""
    random, steps = np.random.default_rng(seed), np.arange(12 * years)
    season = 0.15 * np.sin(2 * np.pi * np.arange(12) / 12) + random.normal(0, 0.06, 12)
    level = 0.004 * steps + random.normal(0, 0.01, len(steps)).cumsum()
    values = 1000 * np.exp(level + season[steps % 12] + random.normal(0, 0.04, len(steps)))
    dates = pd.date_range("2014-01-01", periods=len(steps), freq="MS")
    return pd.DataFrame({"month": dates.strftime("%Y-%m"), "revenue": values.round(1)})
