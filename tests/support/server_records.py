"""One game in the formats of Tygem, wBaduk and Pandanet: R16, D16, Q3, D4 and a pass."""

GIB = r"""\HS
\[GAMEWHITENAME=west (2D)\]
\[GAMEBLACKNAME=east (1D)\]
\[GAMEINFOMAIN=GBKIND:3,GRLT:4,ZIPSU:0,GONGJE:65\]
\[GAMETAG=S1,G65,W4,Z0,C2021:03:04:10:20,I:west\]
\HE
\GS
INI 0 1 0 &4
STO 0 2 1 16 3
STO 0 3 2 3 3
STO 0 4 1 15 16
STO 0 5 2 3 15
SKI 0 6
\GE
"""
NGF = """Rated game
19
west        2D*
east        1D
www.example.com
0
0
6
20210304 [10:20]
5
White wins by  resign!
5
PMABBREER
PMACWEEEE
PMADBQRRQ
PMAEWEQQE
PMAFBAAAA
"""
UGF = """[Header]
Lang=SJIS
Date=2021/03/04,10:20:00
Rule=JPN
Size=19
Hdcp=0,6.50
Winner=W,C
CoordinateType=IGS
PlayerB=east,1D,,
PlayerW=west,2D,,
[Data]
QP,B1,1,0
DP,W1,2,0
PC,B1,3,0
DD,W1,4,0
YA,B1,5,0
[Figure]
"""
RECORDS = {"gib": GIB, "ngf": NGF, "ugf": UGF}
