#include "rollout/policy.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>

namespace keima {

LinearPolicy::LinearPolicy(std::shared_ptr<const FeatureSet> features,
                           std::span<const float> rollout, std::span<const float> tree)
    : features_(std::move(features)),
      rollout_(rollout.begin(), rollout.end()),
      tree_(tree.begin(), tree.end()) {
    for (auto weights : {rollout, tree}) {
        if (int(weights.size()) != features_->size())
            throw std::invalid_argument("the weights do not match the patterns");
        if (!std::all_of(weights.begin(), weights.end(), [](float w) { return std::isfinite(w); }))
            throw std::invalid_argument("a weight is not finite");
    }
    for (float weight : rollout) factors_.push_back(std::exp(std::clamp(weight, -30.0f, 30.0f)));
}

void LinearPolicy::logits(const Position& position, bool tree, float* out) const {
    const std::vector<float>& weights = tree ? tree_ : rollout_;
    const Grid<uint8_t> digits = read_digits(position.board);
    Grid<float> sums{};
    auto add = [&](Point point, int feature) { sums[point] += weights[feature]; };
    features_->rollout_features(position, digits, add);
    if (tree) features_->tree_features(position, digits, add);
    position.board.for_each_point([&](Point point) {
        *out++ =
            position.is_sensible(point) ? sums[point] : -std::numeric_limits<float>::infinity();
    });
}

}  // namespace keima
