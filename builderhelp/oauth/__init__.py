"""Token checks and the authorization server."""
