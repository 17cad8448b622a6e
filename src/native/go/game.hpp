// A position with its history and rules: superko, the end of the game and the result.
#pragma once

#include <bitset>
#include <vector>

#include "go/position.hpp"

namespace keima {

enum class KoRule { kSimple, kPositional, kSituational };

struct Capture {
    int turn;  // moves played before the one that took it
    Point point;
    bool by_suicide = false;
};

class Game {
public:
    Game(const Position& start, double komi, KoRule ko_rule, int max_moves);

    const Position& position() const { return position_; }
    const std::vector<uint16_t>& actions() const { return actions_; }
    const std::vector<Capture>& captures() const { return captures_; }
    int size() const { return position_.board.size(); }
    double komi() const { return komi_; }
    KoRule ko_rule() const { return ko_rule_; }
    int max_moves() const { return max_moves_; }

    // The stones that stood on the board before the first move.
    Grid<Color> setup() const;

    bool is_legal(Point point) const {
        return point == kPass ||
               (position_.board.is_legal(point, position_.to_move) && !repeats(point));
    }
    bool is_sensible(Point point) const { return position_.is_sensible(point) && !repeats(point); }

    // Throws std::invalid_argument, and changes nothing, if the action is illegal.
    // A lenient move may break superko, and with `suicide` a move may be that. No search or rollout
    // makes either. Play may go on after the game is over.
    void play(int action, bool lenient = false, bool suicide = false);

    // Forgets the passes just played, as when a game goes on after them.
    void resume() { position_.passes = 0; }

    void reserve(size_t moves);

    bool is_over() const { return position_.passes >= 2 || position_.turn >= max_moves_; }
    double black_score() const { return position_.board.black_area_lead() - komi_; }
    float outcome() const { return area_outcome(position_.board, komi_, position_.to_move); }

private:
    static constexpr size_t kFilterBits = 1 << 14;

    uint64_t key(uint64_t hash, Color to_move) const;
    bool repeats(Point point) const;
    void remember();

    Position position_;
    double komi_;
    KoRule ko_rule_;
    int max_moves_;
    std::vector<uint16_t> actions_;
    std::vector<Capture> captures_;
    std::vector<uint64_t> history_;
    std::bitset<kFilterBits> filter_;  // spares nearly every move the scan of history_
};

}  // namespace keima
