"""`recsvc demo`: a made-up shop, indexed, served and asked."""
