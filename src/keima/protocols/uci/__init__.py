"""The Universal Chess Interface, and its variant for shogi."""
