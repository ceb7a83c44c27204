"""The page: one directory for each tab, with its Python, JavaScript, CSS and templates."""
