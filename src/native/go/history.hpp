// The 17 planes of AlphaGo Zero: the mover's and the opponent's stones, now and at each of the
// seven turns before, and then 1 if Black is to move. Turns before the start repeat the setup,
// or are zero if it is a handicap.
#pragma once

#include "go/game.hpp"

namespace keima {

inline constexpr int kHistoryTurns = 8;
inline constexpr int kHistoryPlanes = 2 * kHistoryTurns + 1;

// Writes [row][column][plane], under `symmetry`.
void encode_history(const Game& game, int symmetry, uint8_t* out);

}  // namespace keima
