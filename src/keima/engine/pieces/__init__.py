"""The program that plays chess and shogi, and its external opponents."""
