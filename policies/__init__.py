"""The default roles and their test cases, which init copies into a site."""
