"""What the authorization server keeps. Of each secret it keeps only a digest."""
