"""What the layers that read an input as it is ask of the preprocessing."""

from collections.abc import Sequence

from nnrun.config.schema import START, Config
from nnrun.encoders.base import Encoder
from nnrun.engine.jobs import Reader, Traits
from nnrun.errors import refusal


def raw_inputs(config: Config, traits: Traits) -> dict[str, Reader]:
    """The inputs that must not be scaled, each with the first layer that says so."""
    # nnrun tells the image layers of a list their range. In code, they keep Keras's.
    wanted = ("codes", "values", *(["pixels"] if config.model and config.model.python else []))
    firsts = {
        name: next((reader for reader in readers if reader.takes in wanted), None)
        for name, readers in traits.readers.items()
    }
    return {name: reader for name, reader in firsts.items() if reader}


def image_inputs(traits: Traits) -> set[str]:
    return {
        name
        for name, readers in traits.readers.items()
        if any(reader.takes in ("images", "pixels") for reader in readers)
    }


def with_scale(config: Config, traits: Traits) -> Config:
    """Where some inputs are raw, `preprocess.scale` is for the others."""
    raw = raw_inputs(config, traits)
    if not raw or {*config.input_names} - {*raw} or config.preprocess.scale == "none":
        return config
    if "scale" in config.preprocess.model_fields_set:
        layer = next(iter(raw.values())).layer
        if START in config.files:
            message = f"{layer} needs raw values, but that run scales its inputs. Remove the layer."
            raise refusal(config.place("model.weights"), message)
        message = f"{layer} needs raw values. Set `scale: none`, or remove it."
        raise refusal(config.place("preprocess.scale"), message)
    return config.changed("preprocess", scale="none")


def tokens(config: Config, traits: Traits, encoders: Sequence[Encoder]) -> dict[str, int]:
    """The inputs that go straight into an embedding, with how many tokens it knows."""
    counts = {}
    for encoder in encoders:
        coded = [each for each in traits.readers.get(encoder.name, ()) if each.takes == "codes"]
        for name in encoder.choices if coded else ():
            raise refusal(
                config.place("model"),
                f'{coded[0].layer} takes whole numbers, but the category "{name}" arrives '
                "one-hot. Use a Dense layer, which then does the same job.",
            )
        if coded and coded[0].tokens:
            counts[encoder.name] = coded[0].tokens
    return counts
