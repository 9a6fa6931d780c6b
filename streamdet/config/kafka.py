from streamdet.config.section import Section


class KafkaConfig(Section):
    """The brokers and topics."""

    brokers: str = "localhost:9092"
