"""Users' rows as every model takes them: columns by name, their kinds, and their numbers."""
