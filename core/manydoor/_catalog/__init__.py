"""Which plugins there are: finding, importing, describing and caching them."""
