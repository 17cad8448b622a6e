"""The Go board that `keima web` serves to a browser.

The web page, and not the server, holds the current game, and sends it with each request.
"""
