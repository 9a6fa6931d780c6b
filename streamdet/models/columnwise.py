"""State that holds something for each column of a stream whose columns come and go."""

from dataclasses import dataclass, fields

import numpy as np

from streamdet.arrays import Ints


@dataclass(eq=False)
class Columnwise:
    """The last axis of every array field runs over the columns."""

    def inherit(self, earlier: "Columnwise", kept: Ints) -> None:
        """Give the first columns of this new object what `earlier` knows of its columns `kept`."""
        for name in (field.name for field in fields(self)):
            ours, theirs = getattr(self, name), getattr(earlier, name)
            if isinstance(ours, Columnwise):
                ours.inherit(theirs, kept)
            elif isinstance(ours, np.ndarray):
                if len(ours) != len(theirs) and ours.ndim > 1:  # the same span in coarser or finer steps
                    theirs = theirs[np.arange(len(ours)) * len(theirs) // len(ours)]
                ours[..., : len(kept)] = theirs[..., kept]
            else:
                setattr(self, name, theirs)
