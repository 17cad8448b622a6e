#include "go/game.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace keima {

Game::Game(const Position& start, double komi, KoRule ko_rule, int max_moves)
    : position_(start), komi_(komi), ko_rule_(ko_rule), max_moves_(max_moves) {
    if (!std::isfinite(komi)) throw std::invalid_argument("komi must be a finite number");
    remember();
}

void Game::reserve(size_t moves) {
    actions_.reserve(moves);
    history_.reserve(moves + 1);
}

// The moves are taken back one by one, so that a game need not carry a second board.
Grid<Color> Game::setup() const {
    Grid<Color> stones{};
    position_.board.for_each_point([&](Point point) { stones[point] = position_.board[point]; });
    auto capture = captures_.rbegin();
    Color mover = position_.to_move;
    for (int turn = position_.turn - 1; turn >= 0; --turn) {
        mover = opponent(mover);
        if (Point played = to_point(actions_[size_t(turn)], size()); played != kPass)
            stones[played] = kEmpty;
        for (; capture != captures_.rend() && capture->turn == turn; ++capture)
            stones[capture->point] = capture->by_suicide ? mover : opponent(mover);
    }
    return stones;
}

void Game::play(int action, bool lenient, bool suicide) {
    const Board& board = position_.board;
    const Color color = position_.to_move;
    const Point point = action >= 0 && action < size() * size() ? to_point(action, size()) : kPass;
    if (!lenient && point != kPass && board.is_legal(point, color) && repeats(point))
        throw std::invalid_argument("it repeats an earlier position");
    if (suicide && point != kPass && board[point] == kEmpty && board.is_suicide(point, color)) {
        for (Point lost : position_.play_suicide(point))
            if (lost != point) captures_.push_back({position_.turn - 1, lost, true});
    } else {
        position_.play_checked(action);
        for (Point taken : position_.captures) captures_.push_back({position_.turn - 1, taken});
    }
    actions_.push_back(uint16_t(action));
    remember();
}

uint64_t Game::key(uint64_t hash, Color to_move) const {
    return ko_rule_ == KoRule::kSituational && to_move == kWhite ? ~hash : hash;
}

bool Game::repeats(Point point) const {
    if (ko_rule_ == KoRule::kSimple) return false;
    Color color = position_.to_move;
    uint64_t after = key(position_.board.hash_after(point, color), opponent(color));
    return filter_[after % kFilterBits] &&
           std::find(history_.begin(), history_.end(), after) != history_.end();
}

void Game::remember() {
    history_.push_back(key(position_.board.hash(), position_.to_move));
    filter_.set(history_.back() % kFilterBits);
}

}  // namespace keima
