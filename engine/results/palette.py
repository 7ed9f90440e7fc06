"""The colours of charts, exports and the report, mostly from Okabe and Ito's colour-blind-safe palette."""

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#A6A6A6"
BLACK = "#333333"

GROUP_COLORS = (
    "#F2C94C", "#8E5BB5", "#8FD6F5", "#F7A8C4", "#8A5A3C", "#C5DB55",
    "#2B2D6E", "#C9B8EE", "#9C1F4E", "#F8DDB0", "#B5EAD7", "#6B7028",
)  # fmt: skip
"""The colours of nodes by group. They are disjoint from the colours of ties, so that one plot can show both."""
OTHER_GROUP_COLOR = "#fff"
"""The colour of the groups that are not among the largest, for which `GROUP_COLORS` has none left."""
DEFAULT_NODE_COLOR = GROUP_COLORS[2]
"""The colour of nodes that are not coloured by group."""
