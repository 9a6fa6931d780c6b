class UserError(Exception):
    """A problem that the operator can fix. The command line prints it as one line, without a traceback."""
