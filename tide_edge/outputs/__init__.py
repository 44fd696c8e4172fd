"""Reports, as HTML pages."""
