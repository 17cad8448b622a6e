"""KataGo's JSON analysis protocol, and the parts that KataGo's GTP extensions share with it."""
