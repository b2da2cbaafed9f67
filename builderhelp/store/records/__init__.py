"""What the site serves: imported rows, customers, links, grants and aliases."""
