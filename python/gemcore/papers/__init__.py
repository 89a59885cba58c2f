"""The two published methods, composed of the same parts as the defaults."""
