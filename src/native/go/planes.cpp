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
        for (Point move : promising_ataris(board, chain))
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

using Bits = Grid<uint64_t>;

// Filled by `offer`, since branches on the board's content are what encoding pays for.
using Selection = PointList<kMaxArea + 1>;

uint64_t stone_planes(const Position& position, Point stone) {
    return bit(position.board[stone] == position.to_move ? kOwn : kOpponent) |
           bit(kTurnsSince + bin(position.turn - position.played_at[stone] + 1)) |
           bit(kLiberties + bin(position.board.liberties(stone)));
}

uint64_t effect_planes(const MoveEffect& effect) {
    return bit(kCaptureSize + bin(effect.captured + 1)) |
           (effect.liberties == 1 ? bit(kSelfAtariSize + bin(effect.stones)) : 0) |
           bit(kLibertiesAfter + bin(effect.liberties));
}

// Most moves capture nothing, have an empty neighbour, and touch one stone of their colour or none.
void mark_moves(const Position& position, const Selection& stones, const Selection& vacant,
                Bits& bits) {
    const Board& board = position.board;
    const Color color = position.to_move;
    constexpr int kRoom = 1, kFriend = 8, kVictim = 64;
    Grid<uint16_t> kinds{};
    for (Point point : vacant) kinds[point] = kRoom;
    for (Point stone : stones)
        kinds[stone] = board[stone] == color ? kFriend : (board.liberties(stone) == 1) * kVictim;

    Selection extensions, others;
    for (Point point : vacant) {
        int around = 0;
        for (int side : kSides) around += kinds[point + side];
        const int room = around % kFriend, rest = around / kFriend;
        const bool is_alone = (room > 0) & (rest == 0), is_extension = (room > 0) & (rest == 1);
        bits[point] |= is_alone * (effect_planes({0, 1, std::max(room, 1)}) | bit(kSensible));
        extensions.offer(point, is_extension);
        others.offer(point, !(is_alone | is_extension));
    }
    for (Point point : extensions) {
        Point chain = 0;
        for (int side : kSides)
            chain |= (kinds[point + side] == kFriend) * board.chain(point + side);
        int liberties = board.liberties(chain) - 1;
        for (int side : kSides)
            liberties += int(kinds[point + side] == kRoom) & !board.touches(point + side, chain);
        bits[point] |= effect_planes({0, board.stones(chain) + 1, liberties}) | bit(kSensible);
    }
    for (Point point : others)
        if (board.is_legal(point, color))
            bits[point] |= effect_planes(board.effect(point, color)) |
                           (board.is_eye(point, color) ? 0 : bit(kSensible));
}

}  // namespace

void encode(const Position& position, int symmetry, int planes, LadderReader& ladders,
            uint8_t* out) {
    const Board& board = position.board;
    const int size = board.size();

    Bits bits;
    bits.fill(bit(kOnes) | (position.to_move == kBlack ? bit(kBlackToMove) : 0));
    Selection stones, vacant, weak_chains;
    board.for_each_point([&](Point point) {
        stones.offer(point, board[point] != kEmpty);
        vacant.offer(point, board[point] == kEmpty);
    });
    for (Point point : vacant) bits[point] |= bit(kVacant);
    for (Point stone : stones) {
        bits[stone] |= stone_planes(position, stone);
        weak_chains.offer(stone, int(board.chain(stone) == stone) & (board.liberties(stone) <= 2));
    }
    if (planes > kCaptureSize) mark_moves(position, stones, vacant, bits);
    auto mark = [&](Point point, int plane) { bits[point] |= bit(plane); };
    if (planes > kLadderCapture)
        for (Point chain : weak_chains) mark_ladders(position, chain, ladders, mark);

    for (int row = 0; row < size; ++row)
        for (int column = 0; column < size; ++column) {
            auto [new_row, new_column] = transform(row, column, symmetry, size - 1);
            uint8_t* cell = out + (new_row * size + new_column) * planes;
            uint64_t rest = bits[point_at(row, column)];
            int left = planes;
#pragma GCC unroll 6
            for (int i = 0; i < kPlanes / 8 && left >= 8; ++i, left -= 8, cell += 8, rest >>= 8)
                std::memcpy(cell, kBytesOfBits[rest & 255].data(), 8);
            for (; left > 0; --left, rest >>= 1) *cell++ = rest & 1;
        }
}

}  // namespace keima
