"""The detector's classes that count as objects, and their kinds."""

VEHICLES = ("car", "truck", "bus", "train", "boat", "airplane")
CYCLES = ("bicycle", "motorcycle")
ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")

# A detector wavers within a kind, and one object cannot be of two.
KINDS = {"person": "person"}
KINDS |= dict.fromkeys(VEHICLES, "vehicle") | dict.fromkeys(CYCLES, "cycle")
KINDS |= dict.fromkeys(ANIMALS, "animal")

# Those that cameras see every day. The detector's word is not enough for any other.
PARKING = ("car", "truck", "bus")
COMMON = ("person", *PARKING)
