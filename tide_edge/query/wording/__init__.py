"""The one place that puts findings and plans into words."""
