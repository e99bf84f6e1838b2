"""How much of a file is taken in at once. A small compressed file can unpack to any size."""

from credaluq._set.axes import MOST_CLASSES

LONGEST_LINE = 32 * MOST_CLASSES  # bytes; np.savetxt takes 26 for a number
MOST_CELLS = MOST_CLASSES + 1024  # in a line of a text table
MOST_JSON_VALUES = 1 << 22  # in a line of JSON
MOST_ROW_NUMBERS = 1 << 24  # in a Parquet cell that holds all members
LONGEST_ID = 1 << 20  # bytes
LARGEST_CELL = 256 << 20  # bytes, in Parquet
