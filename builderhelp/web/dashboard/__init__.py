"""The dashboard at /admin. Its pages only parse and print: each action is a function in admin/."""
