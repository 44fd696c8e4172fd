"""Sources that keep their own time, and the bounded queue that they fill."""
