from streamdet.config.section import Section


class NetworkViewConfig(Section):
    """The tests on whole slices."""
