"""Between the messages of proto/ and Python values, in both directions, for the client and the server."""
