#include "search/tree.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace keima {
namespace {

// A selection rule scores a child from its value q, prior and visits, and its parent's visits.

float puct(float q, float prior, float visits, float parent_visits, float c) {
    return q + c * prior * std::sqrt(parent_visits) / (1 + visits);
}

// Every move is tried once first. UCT is stated for win shares in [0, 1].
float uct(float q, float /*prior*/, float visits, float parent_visits, float c) {
    if (visits == 0) return std::numeric_limits<float>::max();
    return (q + 1) / 2 + c * std::sqrt(std::log(parent_visits) / visits);
}

}  // namespace

Tree::Tree(TreeSettings settings) : settings_(settings), nodes_(1) {
    if (!(settings.mixing >= 0 && settings.mixing <= 1))
        throw std::invalid_argument("mixing must be from 0 to 1");
    if (!(settings.exploration >= 0) || settings.virtual_loss < 0)
        throw std::invalid_argument("exploration and virtual loss cannot be negative");
}

float Tree::mean_value(const Node& node, float unknown) const {
    auto [values, rollouts] = node.counts;
    if (!values && !rollouts) return unknown;
    float mixing = !values ? 1 : !rollouts ? 0 : settings_.mixing;
    return (1 - mixing) * node.totals[0] / float(std::max(values, 1)) +
           mixing * node.totals[1] / float(std::max(rollouts, 1));
}

int Tree::best_child(const Node& parent) const {
    auto losses = [&](const Node& node) {
        return float(node.in_flight) * float(settings_.virtual_loss);
    };
    float parent_visits = 0;
    for (const Node& child : children(parent)) parent_visits += float(child.visits) + losses(child);
    parent_visits = std::max(parent_visits, 1.0f);

    // A move with no result yet is taken to be as good as the position it is played in.
    const float first_guess = -mean_value(parent, 0);
    const auto rule = settings_.rule == Rule::kPuct ? puct : uct;
    const Node* best = &nodes_[parent.first_child];
    float best_score = -std::numeric_limits<float>::infinity();
    for (const Node& child : children(parent)) {
        float q = mean_value(child, first_guess);
        float visits = float(child.visits) + losses(child);
        if (losses(child) > 0) q = (q * float(child.visits) - losses(child)) / visits;
        float score = rule(q, child.prior, visits, parent_visits, settings_.exploration);
        if (score > best_score) {
            best_score = score;
            best = &child;
        }
    }
    return int(best - nodes_.data());
}

int Tree::select() {
    int node = kRoot;
    ++nodes_[node].in_flight;
    while (nodes_[node].children) {
        node = best_child(nodes_[node]);
        ++nodes_[node].in_flight;
    }
    return node;
}

std::vector<int> Tree::path(int node) const {
    std::vector<int> actions;
    for (; node != kRoot; node = at(node).parent) actions.push_back(at(node).action);
    std::reverse(actions.begin(), actions.end());
    return actions;
}

void Tree::expand(int node, std::span<const int32_t> actions, std::span<const float> priors) {
    if (actions.empty() || actions.size() != priors.size())
        throw std::invalid_argument("a node needs at least one action, and a prior for each");
    if (!std::all_of(priors.begin(), priors.end(), [](float p) { return p >= 0 && p <= 1; }))
        throw std::invalid_argument("priors must be from 0 to 1");

    if (at(node).children == 0) {
        nodes_[node].first_child = int(nodes_.size());
        nodes_[node].children = int(actions.size());
        for (int action : actions) nodes_.push_back({.parent = node, .action = action});
    }
    auto old = children(nodes_[node]);
    if (!std::equal(old.begin(), old.end(), actions.begin(), actions.end(),
                    [](const Node& child, int action) { return child.action == action; }))
        throw std::invalid_argument("the node was expanded with other actions");
    for (size_t i = 0; i < priors.size(); ++i)
        nodes_[nodes_[node].first_child + i].prior = priors[i];
}

void Tree::backup(int node, float value, Channel channel) {
    if (!(value >= -1 && value <= 1)) throw std::invalid_argument("a value must be from -1 to 1");
    do {
        int parent = at(node).parent;
        value = -value;
        ++nodes_[node].counts[size_t(channel)];
        nodes_[node].totals[size_t(channel)] += value;
        node = parent;
    } while (node >= 0);
}

void Tree::release(int leaf) {
    int below = 0;
    for (const Node& child : children(at(leaf))) below += child.in_flight;
    if (at(leaf).in_flight == below) throw std::invalid_argument("the leaf was not selected");
    for (int node = leaf; node >= 0; node = nodes_[node].parent) {
        --nodes_[node].in_flight;
        ++nodes_[node].visits;
    }
}

}  // namespace keima
