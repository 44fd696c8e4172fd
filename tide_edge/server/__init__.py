"""What `tide-edge serve` runs: several streams on one model, their page and their API."""
