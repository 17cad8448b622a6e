"""KataGo's JSON analysis protocol.

The code for KataGo's rules and result fields is also used by KataGo's extensions to GTP.
"""
