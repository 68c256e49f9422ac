"""The one engine behind every face: it checks a request, then asks the indexes and the store."""
