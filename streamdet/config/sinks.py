from streamdet.config.section import Section


class SinksConfig(Section):
    """Where alerts go beside the alerts topic."""
