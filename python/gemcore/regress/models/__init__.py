"""Surrogates, each a mean function fitted to rows, and the ensemble that weighs them."""
