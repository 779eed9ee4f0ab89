"""Bytes on disk: writing them whole or not at all, and unpacking them within limits."""
