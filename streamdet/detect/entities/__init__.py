"""The entities view: who attacks and who is attacked."""

from streamdet.detect.entities.view import EntitiesView

__all__ = ["EntitiesView"]
