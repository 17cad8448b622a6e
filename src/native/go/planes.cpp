#include "go/planes.hpp"

#include <algorithm>
#include <cstring>

namespace keima {
namespace {

int bin(int count) { return std::min(count, 8) - 1; }

template <typename Mark>
void mark_ladders(const Position& position, Point chain, LadderReader& ladders, Mark mark) {
    const Board& board = position.board;
    bool own = board[chain] == position.to_move;
    if (own && board.liberties(chain) == 1) {
        for (Point move : rescue_moves(board, chain))
            if (ladders.escapes(board, chain, move)) mark(move, kLadderEscape);
    } else if (!own && board.liberties(chain) == 2) {
        for (Point move : board.last_liberties(chain))
            if (ladders.captures(board, chain, move)) mark(move, kLadderCapture);
    }
}

}  // namespace

void encode(const Position& position, int symmetry, int planes, LadderReader& ladders,
            uint8_t* out) {
    const Board& board = position.board;
    const Color color = position.to_move;
    const int size = board.size();

    Grid<int> offset;
    for (int row = 0; row < size; ++row)
        for (int column = 0; column < size; ++column) {
            auto [new_row, new_column] = transform(row, column, symmetry, size - 1);
            offset[point_at(row, column)] = (new_row * size + new_column) * planes;
        }
    auto mark = [&](Point point, int plane) {
        if (plane < planes) out[offset[point] + plane] = 1;
    };

    std::memset(out, 0, size_t(size) * size * planes);
    board.for_each_point([&](Point point) {
        mark(point, kOnes);
        if (color == kBlack) mark(point, kBlackToMove);
        if (board[point] != kEmpty) {
            mark(point, board[point] == color ? kOwn : kOpponent);
            mark(point, kTurnsSince + bin(position.turn - position.played_at[point] + 1));
            mark(point, kLiberties + bin(board.liberties(point)));
            if (planes > kLadderCapture && board.chain(point) == point)
                mark_ladders(position, point, ladders, mark);
            return;
        }
        mark(point, kVacant);
        if (planes <= kCaptureSize || !board.is_legal(point, color)) return;
        MoveEffect effect = board.effect(point, color);
        mark(point, kCaptureSize + bin(effect.captured + 1));
        if (effect.liberties == 1) mark(point, kSelfAtariSize + bin(effect.stones));
        mark(point, kLibertiesAfter + bin(effect.liberties));
        if (!board.is_eye(point, color)) mark(point, kSensible);
    });
}

}  // namespace keima
