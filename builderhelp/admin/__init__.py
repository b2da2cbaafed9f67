"""What an operator can do: one function for each action, which validates, writes and audits."""
