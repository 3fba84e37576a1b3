"""An API modelled on the REST binding of 1EdTech CAT 1.0. It is not certified."""
