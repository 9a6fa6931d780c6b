"""No field is negative, so a column holds one of these codes wherever it has no value.

Compiled code keeps the numbers it was built with: add codes, but never renumber them.
"""

MISSING = -1
MALFORMED = -2
NEGATIVE = -3
TOO_LARGE = -4
TRUNCATED = -5
TOO_DEEP = -6
NOT_IP = -7
NOT_A_FLOW = -8
LOST = -9
