#include "rollout/policy.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>

namespace keima {
namespace {

std::vector<float> checked(std::span<const float> weights, const FeatureSet& features) {
    if (int(weights.size()) != features.size())
        throw std::invalid_argument("the weights do not match the patterns");
    if (!std::all_of(weights.begin(), weights.end(), [](float w) { return std::isfinite(w); }))
        throw std::invalid_argument("a weight is not finite");
    return {weights.begin(), weights.end()};
}

std::vector<float> factors_of(std::vector<float> weights) {
    for (float& weight : weights) weight = std::exp(std::clamp(weight, -30.0f, 30.0f));
    return weights;
}

}  // namespace

LinearPolicy::LinearPolicy(std::shared_ptr<const FeatureSet> features,
                           std::span<const float> rollout, std::span<const float> tree)
    : features_(std::move(features)),
      rollout_(checked(rollout, *features_)),
      tree_(checked(tree, *features_)),
      factors_(factors_of(rollout_)),
      squares_(*features_, factors_) {}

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
