// Ladder reading.
//
// The attacker tries each atari. The defender extends, or captures a neighbouring chain that is in
// atari. Three liberties are an escape, and so is a chase that needs the attacker to win a ko.
#pragma once

#include <memory>
#include <vector>

#include "go/board.hpp"

namespace keima {

// The moves worth trying for a chain in atari: its liberty, then the captures next to it.
PointList<kMaxArea> rescue_moves(const Board& board, Point prey);

// The liberties of a chain with two where an atari is legal, and does not plainly fail.
PointList<2> promising_ataris(const Board& board, Point prey);

class LadderReader {
public:
    // Does the atari at `move`, one of its promising_ataris, win `prey`?
    bool captures(const Board& board, Point prey, Point move);

    // Does `move`, one of its rescue_moves, save `prey`?
    bool escapes(const Board& board, Point prey, Point move);

    // The moves by which `color` would go on with a long ladder that it loses: running with stones
    // that are caught, or chasing stones that escape.
    PointList<kMaxArea> losing_moves(const Board& board, Color color);

private:
    // With fewer stones or moves, a sacrifice or a forcing atari is often right.
    static constexpr int kLeastStones = 3;
    static constexpr int kLeastDepth = 10;

    // Reading that runs longer than this counts as an escape. It bounds cycles of captures.
    static constexpr int kMaxDepth = 400;
    static constexpr int kMaxBoards = 20'000;

    // These play on the board that they are given, so it is copied only where there is a choice.
    bool attack(Board& board, Point prey, Point move, int depth);
    bool defend(Board& board, Point prey, Point move, int depth);
    Board& copy(const Board& board, int depth);

    std::vector<std::unique_ptr<Board>> line_;  // by depth: too large for a thread's stack
    int boards_ = 0;
    int deepest_ = 0;
};

}  // namespace keima
