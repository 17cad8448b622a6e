// Gumbel search at the root (Danihelka et al., 2022): sequential halving over sampled moves.
#pragma once

#include "search/tree.hpp"

namespace keima {

// Moves are indices among those of the root, which must be expanded.
class SequentialHalving {
public:
    // With no Gumbel noise, the top moves are considered, and not a sample.
    SequentialHalving(const Tree& tree, std::span<const double> noise, int simulations,
                      int considered, float value_scale);

    // The moves to simulate before the next call. None are left when the budget is spent.
    std::vector<int> next_round();

    int best() const { return survivors_[0]; }

    // The improved policy: a softmax of the logits plus the scaled, completed Q-values.
    std::vector<float> target() const;

private:
    std::span<const Node> moves() const;
    float scale() const;
    float mixed_value() const;
    int rounds_in_phase() const;
    void halve();

    const Tree& tree_;
    int simulations_;
    float value_scale_;
    std::vector<float> logits_;
    std::vector<double> drawn_;  // the logits with their noise
    std::vector<int> survivors_;
    int phases_, simulations_left_;
    int rounds_left_;  // in this phase
};

}  // namespace keima
