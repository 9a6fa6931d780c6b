from streamdet.config.model import ModelConfig


class RecordsViewConfig(ModelConfig):
    """The tests on single packets and flows."""
