"""The settings: one typed table per concern, each with working defaults."""

from msgspec import field

from streamdet.config.detection import DetectionConfig, SlicingConfig
from streamdet.config.http import HttpConfig
from streamdet.config.inputs import InputConfig
from streamdet.config.kafka import KafkaConfig
from streamdet.config.network_view import NetworkViewConfig
from streamdet.config.records_view import RecordsViewConfig
from streamdet.config.section import Section
from streamdet.config.sinks import SinksConfig

__all__ = ["Config", "DetectionConfig", "InputConfig", "SlicingConfig"]


class Config(Section):
    input: InputConfig = field(default_factory=InputConfig)
    slicing: SlicingConfig = field(default_factory=SlicingConfig)
    detection: DetectionConfig = field(default_factory=DetectionConfig)
    network_view: NetworkViewConfig = field(default_factory=NetworkViewConfig)
    records_view: RecordsViewConfig = field(default_factory=RecordsViewConfig)
    kafka: KafkaConfig = field(default_factory=KafkaConfig)
    http: HttpConfig = field(default_factory=HttpConfig)
    sinks: SinksConfig = field(default_factory=SinksConfig)
