// The two linear softmax policies: features and their trained weights.
#pragma once

#include <memory>

#include "rollout/squares.hpp"

namespace keima {

class LinearPolicy {
public:
    // Throws std::invalid_argument unless each policy has one finite weight for each feature.
    LinearPolicy(std::shared_ptr<const FeatureSet> features, std::span<const float> rollout,
                 std::span<const float> tree);

    const FeatureSet& features() const { return *features_; }
    const SquareTable& squares() const { return squares_; }

    // exp(weight) in the rollout policy: a move's odds are the product over its features.
    float factor(int feature) const { return factors_[feature]; }

    // Writes one logit for each point, by action; -infinity where the move is not sensible.
    void logits(const Position& position, bool tree, float* out) const;

private:
    std::shared_ptr<const FeatureSet> features_;
    std::vector<float> rollout_, tree_, factors_;
    SquareTable squares_;
};

}  // namespace keima
