// A game played on by the rollout policy, under simple ko, with incremental features.
//
// Each point keeps its 3x3 code and, for each colour, its odds. A move changes the digits of the
// stones placed and taken, and of chains that cross a liberty class; only the points next to those
// are looked up again. The features of the last move are applied for one draw and then undone.
#pragma once

#include "go/random.hpp"
#include "rollout/policy.hpp"

namespace keima {

class Playout {
public:
    Playout(const LinearPolicy& policy, const Position& start);

    const Position& position() const { return position_; }
    uint32_t square(Point point) const { return squares_[point]; }

    using Veto = bool (*)(const Board&, Point, Color);

    // Draws a sensible move that has no veto, or kPass if there is none.
    Point sample(Random& random, Veto veto = nullptr);

    // Plays a legal move or kPass.
    void play(Point point);

    // Plays to two passes, or to a cap of three moves a point, since simple ko allows cycles.
    template <typename Choose>
    void finish(Choose choose) {
        const int cap = position_.turn + 3 * position_.board.size() * position_.board.size();
        while (position_.passes < 2 && position_.turn < cap) play(choose(position_));
    }

private:
    // One colour's odds in fixed point, so that sums stay exact through any number of updates.
    struct Odds {
        Grid<int64_t> points{};
        std::array<int64_t, kRows> rows{};
        int64_t total = 0;

        void set(Point point, int64_t odds) {
            int64_t change = odds - std::exchange(points[point], odds);
            rows[point / kStride] += change;
            total += change;
        }
        Point draw(Random& random) const;
    };

    Odds& odds_of(Color color) { return odds_[color - kBlack]; }
    void refresh();
    void set_digit(Point point, uint8_t digit);
    void update_chains_round(Point point);

    const LinearPolicy& policy_;
    Position position_;
    Grid<uint8_t> digits_;
    Grid<uint32_t> squares_{};
    PointList<kMaxArea + 1> stale_;  // empty points whose odds are out of date
    Grid<bool> is_fresh_{};          // the other empty points
    std::array<Odds, 2> odds_;
};

}  // namespace keima
