"""Small games for the tests of reviews and of the count."""

THROWN_AWAY = (
    "(;SZ[9]KM[6.5]PB[Pupil];B[ee];W[ce]C[Mine.];B[aa];W[gf];B[ai];W[ec];B[ia];W[eg];B[fd];W[gd])"
)
"""A game in which Black plays three moves in the corners of the board."""

SETTLED = "(;SZ[9]KM[6.5]RU[Japanese]AB[ea:ei][cc][cg]AW[fa:fi][hc][hg]PL[W];W[])"
"""A finished game in which White has passed. Any move of Black's would lose a point."""

BENT_FOUR = (
    "(;SZ[9]KM[6.5]RU[Japanese]AB[aa][ba][ab][ea:ei][cc:dc][cd][ae:ce][bg][ch]"
    "AW[da:db][bb:cb][bc:bd][ad][fa:fi][hc][he][hg];B[];W[])"
)
"""White's seven stones in the upper left look like a seki, but Japanese rules call them dead."""

OPEN_BORDER = "(;SZ[9]KM[0.5]RU[Japanese]AB[fa:fg][fi][hc][hg]AW[ea:ei][cc][cg];B[];W[])"
"""Black's wall has a gap at F2, so that the whole right side counts for nobody."""

LESSON = (
    "(;SZ[9]GN[Lesson 2]GC[About cutting]HA[2]AB[cc][gg]LB[ce:A][de:B]TR[cc]SQ[dd:ed]CR[gg]MA[ee]"
    "C[Is A or B better?](;W[de]N[Correct];B[ee])(;W[ce]N[Failure]C[Slow.];B[de](;W[cf])(;W[df])))"
)
