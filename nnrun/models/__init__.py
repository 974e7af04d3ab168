"""A kind of model yields a network and its defaults. To add one, name it here."""

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.models.base import Model, Needs
from nnrun.models.convolutional import Convolutional
from nnrun.models.ensemble import Ensemble
from nnrun.models.forecaster import Forecaster
from nnrun.models.joint import Joint
from nnrun.models.python import Python
from nnrun.models.stack import Stack

# The first that suits is taken.
MODELS: tuple[Model, ...] = (Stack(), Python(), Forecaster(), Ensemble(), Joint(), Convolutional())


def choose_model(config: Config, dataset: Dataset, needs: Needs) -> Model:
    return next(model for model in MODELS if model.suits(config, dataset, needs))
