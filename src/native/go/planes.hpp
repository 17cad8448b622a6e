// The feature planes of the 2016 paper, relative to the side to move.
#pragma once

#include "go/ladders.hpp"
#include "go/position.hpp"

namespace keima {

// The first plane of each feature. Counts are one-hot over eight planes, the last meaning "or
// more". Features of a move are zero where simple-ko rules forbid it.
enum Plane {
    kOwn = 0,
    kOpponent = 1,
    kVacant = 2,
    kOnes = 3,
    kTurnsSince = 4,       // 1 to 8; passes count, and setup stones other than a handicap are 8
    kLiberties = 12,       // 1 to 8
    kCaptureSize = 20,     // 0 to 7
    kSelfAtariSize = 28,   // 1 to 8, where the move leaves its chain one liberty
    kLibertiesAfter = 36,  // 1 to 8
    kLadderCapture = 44,
    kLadderEscape = 45,
    kSensible = 46,
    kZeros = 47,
    kBlackToMove = 48,  // for the value network
    kPlanes = 49,
};

// Writes the first `planes` planes, under `symmetry`, to `out`: [row][column][plane].
void encode(const Position& position, int symmetry, int planes, LadderReader& ladders,
            uint8_t* out);

}  // namespace keima
