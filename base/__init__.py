"""Array types, geometry, errors, the numba decorator and the cache folder."""
