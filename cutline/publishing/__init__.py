"""Delivery of rendered files to a directory, an SMTP server, a static site or a git branch."""
