#include "go/ladders.hpp"

namespace keima {
namespace {

// After the atari at `move`, would extending give three liberties on empty points alone?
bool has_room_to_run(const Board& board, Point prey, Point move) {
    PointList<2> liberties = board.last_liberties(prey);
    Point exit = liberties[liberties[0] == move];
    int room = 0;
    for (int side : kSides) room += board[exit + side] == kEmpty && exit + side != move;
    return room >= 3;
}

}  // namespace

PointList<kMaxArea> rescue_moves(const Board& board, Point prey) {
    PointList<kMaxArea> moves;
    moves.push(board.last_liberties(prey)[0]);
    Color enemy = opponent(board[prey]);
    board.for_each_stone(prey, [&](Point stone) {
        for (int side : kSides)
            if (board[stone + side] == enemy && board.liberties(stone + side) == 1)
                moves.insert(board.last_liberties(stone + side)[0]);
    });
    return moves;
}

bool LadderReader::captures(const Board& board, Point prey, Point move) {
    boards_ = 0;
    return attack(board, prey, move, 0);
}

bool LadderReader::escapes(const Board& board, Point prey, Point move) {
    boards_ = 0;
    return defend(board, prey, move, 0);
}

const Board& LadderReader::after(const Board& board, Point move, Color color, int depth) {
    ++boards_;
    Board& next = depth < int(line_.size()) ? line_[depth] = board : line_.emplace_back(board);
    next.play(move, color);
    return next;
}

bool LadderReader::attack(const Board& board, Point prey, Point move, int depth) {
    Color defender = board[prey];
    if (!board.is_legal(move, opponent(defender))) return false;
    if (has_room_to_run(board, prey, move)) return false;
    if (depth >= kMaxDepth || boards_ >= kMaxBoards) return false;
    const Board& next = after(board, move, opponent(defender), depth);
    if (next.ko(defender) != kPass) return false;
    for (Point reply : rescue_moves(next, prey))
        if (defend(next, prey, reply, depth + 1)) return false;
    return true;
}

bool LadderReader::defend(const Board& board, Point prey, Point move, int depth) {
    Color defender = board[prey];
    if (!board.is_legal(move, defender)) return false;
    const Board& next = after(board, move, defender, depth);
    if (next.liberties(prey) != 2) return next.liberties(prey) > 2;
    for (Point atari : next.last_liberties(prey))
        if (attack(next, prey, atari, depth + 1)) return false;
    return true;
}

}  // namespace keima
