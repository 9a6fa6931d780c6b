"""The network view: a row is a time slice; the columns are its volumes and entropies, or its own counters."""

from streamdet.detect.network.view import NetworkView

__all__ = ["NetworkView"]
