"""What a run's numbers mean: baselines, a verdict, plots and the page that holds them."""

import logging

# Without a handler, matplotlib's notes on its font cache would land in the middle of training.
logging.getLogger("matplotlib").addHandler(logging.NullHandler())
