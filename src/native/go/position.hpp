// A board, the side to move and the recent past: all that features are computed from.
#pragma once

#include <span>
#include <stdexcept>

#include "go/board.hpp"

namespace keima {

struct BoardSizeError : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

struct Position {
    // Throws std::invalid_argument unless the size is supported and the stones (as actions) lie
    // on distinct points and all have liberties.
    Position(int size, std::span<const uint16_t> black, std::span<const uint16_t> white,
             Color first);

    // Plays a legal move or kPass.
    void play(Point point) {
        captures.clear();
        board.play(point, to_move, &captures);
        to_move = opponent(to_move);
        passes = point == kPass ? passes + 1 : 0;
        before_last = std::exchange(last, point);
        played_at[point] = ++turn;
    }

    // Returns the mover's stones that it removes. To the features, the last move is then a pass.
    Captures play_suicide(Point point);

    // Plays an action from outside; throws std::invalid_argument if simple-ko rules forbid it.
    void play_checked(int action);

    // Legal under simple ko, and fills no eye of the mover's.
    bool is_sensible(Point point) const {
        return board.is_legal(point, to_move) && !board.is_eye(point, to_move);
    }

    Board board;
    Color to_move;
    int turn = 0;    // moves played, passes included
    int passes = 0;  // in a row, up to now
    Point last = kPass;
    Point before_last = kPass;
    Captures captures;      // by the last move
    Grid<int> played_at{};  // the turn that placed each stone; 0 or less for setup stones
    // Whether the planes show the setup as the last move, as they do a handicap: up to nine of
    // Black's stones, with White to move. They show any other setup as old, since networks learn
    // from games, and badly misread a position in which many stones seem to have just appeared.
    bool setup_is_move;
};

// +1, 0 or -1 for `color`, by area.
inline float area_outcome(const Board& board, double komi, Color color) {
    double lead = (board.black_area_lead() - komi) * (color == kBlack ? 1 : -1);
    return float((lead > 0) - (lead < 0));
}

}  // namespace keima
