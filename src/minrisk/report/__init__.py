"""Reports and notebook displays: templates, and no mathematics."""
