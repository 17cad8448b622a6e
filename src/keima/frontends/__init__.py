"""The ways in which people and other programs use Keima: commands, protocols and the web page."""
