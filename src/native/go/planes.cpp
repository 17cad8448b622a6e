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

// A point's planes are gathered as one bit each, and spread into bytes at the end.
constexpr uint64_t bit(int plane) { return uint64_t{1} << plane; }

constexpr auto kBytesOfBits = [] {
    std::array<std::array<uint8_t, 8>, 256> table{};
    for (int bits = 0; bits < 256; ++bits)
        for (int i = 0; i < 8; ++i) table[bits][i] = bits >> i & 1;
    return table;
}();

uint64_t stone_planes(const Position& position, Point stone) {
    return bit(position.board[stone] == position.to_move ? kOwn : kOpponent) |
           bit(kTurnsSince + bin(position.turn - position.played_at[stone] + 1)) |
           bit(kLiberties + bin(position.board.liberties(stone)));
}

uint64_t move_planes(const Board& board, Point point, Color color) {
    int around = 0;
    for (int side : kSides) around |= board[point + side];
    if (around == kEmpty) return bit(kCaptureSize) | bit(kLibertiesAfter + bin(4)) | bit(kSensible);

    if (!board.is_legal(point, color)) return 0;
    MoveEffect effect = board.effect(point, color);
    return bit(kCaptureSize + bin(effect.captured + 1)) |
           (effect.liberties == 1 ? bit(kSelfAtariSize + bin(effect.stones)) : 0) |
           bit(kLibertiesAfter + bin(effect.liberties)) |
           (board.is_eye(point, color) ? 0 : bit(kSensible));
}

}  // namespace

void encode(const Position& position, int symmetry, int planes, LadderReader& ladders,
            uint8_t* out) {
    const Board& board = position.board;
    const Color color = position.to_move;
    const int size = board.size();

    Grid<uint64_t> bits;
    bits.fill(bit(kOnes) | (color == kBlack ? bit(kBlackToMove) : 0));
    auto mark = [&](Point point, int plane) { bits[point] |= bit(plane); };
    board.for_each_point([&](Point point) {
        if (board[point] == kEmpty) {
            mark(point, kVacant);
            if (planes > kCaptureSize) bits[point] |= move_planes(board, point, color);
        } else {
            bits[point] |= stone_planes(position, point);
            if (planes > kLadderCapture && board.liberties(point) <= 2 &&
                board.chain(point) == point)
                mark_ladders(position, point, ladders, mark);
        }
    });

    for (int row = 0; row < size; ++row)
        for (int column = 0; column < size; ++column) {
            auto [new_row, new_column] = transform(row, column, symmetry, size - 1);
            uint8_t* cell = out + (new_row * size + new_column) * planes;
            uint64_t rest = bits[point_at(row, column)];
            int left = planes;
            for (; left >= 8; left -= 8, cell += 8, rest >>= 8)
                std::memcpy(cell, kBytesOfBits[rest & 255].data(), 8);
            for (; left > 0; --left, rest >>= 1) *cell++ = rest & 1;
        }
}

}  // namespace keima
