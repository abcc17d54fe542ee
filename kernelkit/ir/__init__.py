"""The intermediate representation: its nodes, and how to walk, print, verify and run them."""
