#include "rollout/playout.hpp"

namespace keima {
namespace {

constexpr float kOne = 1 << 24;
constexpr float kMostOdds = 0x1p53f;  // 361 of these fit an int64_t

int64_t to_odds(float odds) { return int64_t(std::min(std::max(odds, 1.0f), kMostOdds)); }

}  // namespace

Playout::Playout(const LinearPolicy& policy, const Position& start)
    : policy_(policy), position_(start), digits_(read_digits(start.board)) {
    start.board.for_each_point([&](Point point) {
        squares_[point] = uint32_t(digits_round(digits_, point, 8));
        if (start.board[point] == kEmpty) stale_.push(point);
    });
    refresh();
}

Point Playout::Odds::draw(Random& random) const {
    if (total == 0) return kPass;
    auto left = int64_t(random.below(uint64_t(total)));
    int row = 2;
    while (left >= rows[row]) left -= rows[row++];
    Point point = row * kStride + 2;
    while (left >= points[point]) left -= points[point++];
    return point;
}

// Suicide and eyes depend on the 3x3 code alone, so they go stale along with the pattern.
void Playout::refresh() {
    const SquareTable& table = policy_.squares();
    for (Point point : stale_) table.prefetch(squares_[point]);
    for (Point point : stale_) {
        is_fresh_[point] = true;
        const uint32_t code = squares_[point];
        const SquareTable::Factors& factors = table.find(code);
        for (Color color : {kBlack, kWhite}) {
            const bool is_sensible = is_sensible_square(uint32_t(relative(code, color)));
            odds_of(color).set(point, is_sensible * to_odds(kOne * factors[color - kBlack]));
        }
    }
    stale_.clear();
}

Point Playout::sample(Random& random, Veto veto) {
    const Color color = position_.to_move;
    Odds& odds = odds_of(color);

    // Room for three features on each point of the diamond, rescues, vetoes, nakade and the ko.
    struct Change {
        Point point;
        int64_t before;
    } undo[3 * 12 + 2 * kMaxArea + 7];
    int changes = 0;
    auto change = [&](Point point, int64_t value) {
        undo[changes++] = {point, odds.points[point]};
        odds.set(point, value);
    };
    if (Point ko = position_.board.ko(color); ko != kPass) change(ko, 0);
    policy_.features().replies(position_, digits_, [&](Point point, int feature) {
        if (int64_t before = odds.points[point])
            change(point, to_odds(float(before) * policy_.factor(feature)));
    });

    Point move = odds.draw(random);
    for (; veto && move != kPass && veto(position_.board, move, color); move = odds.draw(random))
        change(move, 0);
    while (changes--) odds.set(undo[changes].point, undo[changes].before);
    return move;
}

void Playout::set_digit(Point point, uint8_t digit) {
    uint32_t change = std::exchange(digits_[point], digit) ^ digit;
    for (int i = 0; i < 8; ++i) {
        Point centre = point - kDiamondSteps[i];
        squares_[centre] ^= change << 4 * i;
        stale_.offer(centre, std::exchange(is_fresh_[centre], false));
    }
}

void Playout::update_chains_round(Point point) {
    const Board& board = position_.board;
    for (int side : kSides) {
        uint8_t digit = digit_at(board, point + side);
        if (digit == digits_[point + side] || !digit) continue;
        board.for_each_stone(point + side, [&](Point stone) {
            if (digits_[stone] != digit) set_digit(stone, digit);
        });
    }
}

void Playout::play(Point point) {
    position_.play(point);
    if (point == kPass) return;
    is_fresh_[point] = false;
    for (Odds& odds : odds_) odds.set(point, 0);
    set_digit(point, digit_at(position_.board, point));
    update_chains_round(point);
    for (Point taken : position_.captures) {
        stale_.push(taken);
        set_digit(taken, 0);
        update_chains_round(taken);
    }
    refresh();
}

}  // namespace keima
