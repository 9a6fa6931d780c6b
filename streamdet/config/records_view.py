from streamdet.config.section import Section


class RecordsViewConfig(Section):
    """The tests on single packets and flows."""
