"""catsdk's own JSON API."""
