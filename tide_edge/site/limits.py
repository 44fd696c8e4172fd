"""How much a site holds. docs/http.md lists these."""

STREAMS = 16
ALERT = 160  # characters, which never make more tokens than an alert may have
ADDRESS = 2048  # characters
KEPT = 1000  # answers of each stream; also the most of each kind in a list or a timeline
