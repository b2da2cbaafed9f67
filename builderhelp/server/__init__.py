"""A serving process: its worker, the HTTP and stdio transports, and the limits on both."""
