"""Rules, recorded once a shape as templates, and the hot loops that stamp them."""
