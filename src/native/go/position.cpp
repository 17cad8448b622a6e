#include "go/position.hpp"

namespace keima {
namespace {

constexpr size_t kLargestHandicap = 9;
constexpr int kLongAgo = -7;  // the latest turn that the planes show as eight turns ago or more

int checked_size(int size) {
    if (size < kMinSize || size > kMaxSize)
        throw BoardSizeError("the board size must be from 5 to 19");
    return size;
}

void set_up(Board& board, std::span<const uint16_t> stones, Color color) {
    for (int action : stones) {
        if (action >= board.size() * board.size())
            throw std::invalid_argument("a setup stone is off the board");
        Point point = to_point(action, board.size());
        if (board[point] != kEmpty) throw std::invalid_argument("two setup stones share a point");
        if (board.is_suicide(point, color) || board.effect(point, color).captured)
            throw std::invalid_argument("a setup stone has no liberty");
        board.play(point, color);
    }
}

}  // namespace

Position::Position(int size, std::span<const uint16_t> black, std::span<const uint16_t> white,
                   Color first)
    : board(checked_size(size)), to_move(first) {
    set_up(board, black, kBlack);
    set_up(board, white, kWhite);
    setup_is_move = white.empty() && black.size() <= kLargestHandicap && first == kWhite;
    if (!setup_is_move) played_at.fill(kLongAgo);
}

Captures Position::play_suicide(Point point) {
    Captures lost;
    board.play_suicide(point, to_move, lost);
    play(kPass);
    passes = 0;
    return lost;
}

void Position::play_checked(int action) {
    int size = board.size();
    if (action < 0 || action > size * size) throw std::invalid_argument("it is off the board");
    Point point = to_point(action, size);
    if (point != kPass) {
        if (board[point] != kEmpty) throw std::invalid_argument("the point is occupied");
        if (point == board.ko(to_move)) throw std::invalid_argument("it retakes a ko");
        if (board.is_suicide(point, to_move)) throw std::invalid_argument("it is suicide");
    }
    play(point);
}

}  // namespace keima
