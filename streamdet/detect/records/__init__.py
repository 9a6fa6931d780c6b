"""The records view: each packet or flow is a point. It finds rare records, and changes in the structure of all."""

from streamdet.detect.records.view import RecordsView

__all__ = ["RecordsView"]
