signed_stars: {}
