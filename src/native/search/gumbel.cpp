#include "search/gumbel.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace keima {
namespace {

constexpr int kCVisit = 50;
constexpr float kLeastPrior = 1e-30f;

}  // namespace

SequentialHalving::SequentialHalving(const Tree& tree, std::span<const double> noise,
                                     int simulations, int considered, float value_scale)
    : tree_(tree), simulations_(simulations), value_scale_(value_scale) {
    const auto root_moves = tree.children(tree[Tree::kRoot]);
    if (root_moves.empty() || simulations < 1 || considered < 1)
        throw std::invalid_argument("halving needs an expanded root, and moves to simulate");
    if (!noise.empty() && noise.size() != root_moves.size())
        throw std::invalid_argument("each move needs its noise");
    for (const Node& move : root_moves) {
        logits_.push_back(std::log(move.prior + kLeastPrior));
        drawn_.push_back(logits_.back() + (noise.empty() ? 0 : noise[drawn_.size()]));
    }
    const int count = std::min({considered, simulations, int(drawn_.size())});
    survivors_.resize(drawn_.size());
    std::iota(survivors_.begin(), survivors_.end(), 0);
    std::partial_sort(
        survivors_.begin(), survivors_.begin() + count, survivors_.end(),
        [&](int a, int b) { return std::pair(drawn_[a], b) > std::pair(drawn_[b], a); });
    survivors_.resize(size_t(count));
    phases_ = std::max(int(std::bit_width(unsigned(count - 1))), 1);
    simulations_left_ = drawn_.size() > 1 ? simulations : 1;
    rounds_left_ = rounds_in_phase();
}

std::vector<int> SequentialHalving::next_round() {
    if (!rounds_left_) halve();
    const int count = std::min(simulations_left_, int(survivors_.size()));
    simulations_left_ -= count;
    rounds_left_ = simulations_left_ ? rounds_left_ - 1 : 0;
    return {survivors_.begin(), survivors_.begin() + count};
}

int SequentialHalving::rounds_in_phase() const {
    return std::max(simulations_ / (phases_ * int(survivors_.size())), 1);
}

void SequentialHalving::halve() {
    const float factor = scale();
    std::vector<double> scores(drawn_.size());
    for (int move : survivors_)
        scores[move] = drawn_[move] + factor * tree_.mean_value(moves()[move], -1);
    std::stable_sort(survivors_.begin(), survivors_.end(),
                     [&](int a, int b) { return scores[a] > scores[b]; });
    const size_t kept = std::max<size_t>(survivors_.size() / 2, 2);
    if (survivors_.size() > kept) survivors_.erase(survivors_.begin() + kept, survivors_.end());
    rounds_left_ = rounds_in_phase();
}

std::vector<float> SequentialHalving::target() const {
    const float factor = scale(), unvisited = mixed_value();
    std::vector<float> improved;
    for (const Node& move : moves())
        improved.push_back(logits_[improved.size()] + factor * tree_.mean_value(move, unvisited));
    softmax(improved);
    return improved;
}

std::span<const Node> SequentialHalving::moves() const {
    const auto found = tree_.children(tree_[Tree::kRoot]);
    if (found.size() != logits_.size()) throw std::invalid_argument("the tree has another root");
    return found;
}

float SequentialHalving::scale() const {
    int most = 0;
    for (const Node& move : moves()) most = std::max(most, int(move.visits));
    return float(kCVisit + most) * value_scale_ / 2;
}

// What completes Q for an unvisited move: a blend of the network's value and the visited moves'.
float SequentialHalving::mixed_value() const {
    double visits = 0, priors = 0, by_visits = 0, by_priors = 0;
    for (const Node& move : moves()) {
        if (!move.visits) continue;
        const double q = tree_.mean_value(move, 0), prior = double(move.prior) + kLeastPrior;
        visits += move.visits;
        priors += prior;
        by_visits += move.visits * q;
        by_priors += prior * q;
    }
    const double shift = visits ? (visits * by_priors / priors - by_visits) / (1 + visits) : 0;
    // The root's value is the mean of its own evaluation and of all that came after it.
    return float(shift - tree_.mean_value(tree_[Tree::kRoot], 0));
}

}  // namespace keima
