#include "search/tree.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace keima {
namespace {

// A selection rule scores a child from its value q, prior and visits, and its parent's visits.

// PUCT selection: Q + U.
float puct(float q, float prior, float visits, float parent_visits, float c) {
    return q + c * prior * std::sqrt(parent_visits) / (1 + visits);
}

// Every move is tried once first. UCT is stated for win shares in [0, 1].
float uct(float q, float /*prior*/, float visits, float parent_visits, float c) {
    if (visits == 0) return std::numeric_limits<float>::max();
    return (q + 1) / 2 + c * std::sqrt(std::log(parent_visits) / visits);
}

// Of the points that a move gains over its position's mean score. As that is the centre, a point
// counts as much in a decided game as in a close one.
float score_utility(float gain) {
    constexpr float kScale = 12;
    return gain / (std::abs(gain) + kScale);
}

void check_priors(std::span<const float> priors, size_t count) {
    if (count == 0 || priors.size() != count)
        throw std::invalid_argument("a node needs at least one action, and a prior for each");
    if (!std::all_of(priors.begin(), priors.end(), [](float p) { return p >= 0 && p <= 1; }))
        throw std::invalid_argument("priors must be from 0 to 1");
}

size_t highest(std::span<const float> priors) {
    return size_t(std::max_element(priors.begin(), priors.end()) - priors.begin());
}

}  // namespace

void softmax(std::span<float> values) {
    float highest = -INFINITY, sum = 0;
    for (float value : values) highest = std::max(highest, value);
    for (float& value : values) sum += value = std::exp(value - highest);
    for (float& value : values) value /= sum;
}

Tree::Tree(TreeSettings settings, size_t limit) : settings_(settings), limit_(limit), nodes_(1) {
    if (!(settings.mixing >= 0 && settings.mixing <= 1))
        throw std::invalid_argument("mixing must be from 0 to 1");
    if (!(settings.exploration >= 0 && settings.exploration_base >= 0) || settings.virtual_loss < 0)
        throw std::invalid_argument("exploration and virtual loss cannot be negative");
    nodes_.reserve(limit);
}

float Tree::mean_value(const Node& node, float unknown) const {
    const int values = node.counts[0], rollouts = node.counts[1];
    if (!values && !rollouts) return unknown;
    float mixing = !values ? 1 : !rollouts ? 0 : settings_.mixing;
    return (1 - mixing) * node.totals[0] / float(std::max(values, 1)) +
           mixing * node.totals[1] / float(std::max(rollouts, 1));
}

float Tree::mean_score(const Node& node, float unknown) const {
    const int count = node.counts[size_t(Channel::kNetwork)];
    return count ? node.score_total / float(count) : unknown;
}

int Tree::best_child(const Node& parent) const {
    const auto loss = float(settings_.virtual_loss);
    float parent_visits = 0, tried = 0;
    for (const Node& child : children(parent)) {
        parent_visits += float(child.visits) + float(child.in_flight) * loss;
        if (child.visits) tried += child.prior;
    }
    parent_visits = std::max(parent_visits, 1.0f);

    const float first_guess = (settings_.inherits_value ? -mean_value(parent, 0) : 0) -
                              settings_.untried_reduction * std::sqrt(tried);
    const float par = -mean_score(parent, 0);
    const float base = settings_.exploration_base;
    const float c = settings_.exploration + (base > 0 ? std::log1p((1 + parent_visits) / base) : 0);
    const auto rule = settings_.rule == Rule::kPuct ? puct : uct;
    const Node* best = &nodes_[parent.first_child];
    float best_score = -std::numeric_limits<float>::infinity();
    float highest_untried = -1;
    for (const Node& child : children(parent)) {
        // Untried moves differ only in their priors, and most children are untried.
        if (!(child.visits | child.in_flight | child.counts[0] | child.counts[1])) {
            if (child.prior <= highest_untried) continue;
            highest_untried = child.prior;
        }
        float q = mean_value(child, first_guess);
        if (settings_.score_weight > 0)
            q += settings_.score_weight * score_utility(mean_score(child, par) - par);
        float visits = float(child.visits), losses = float(child.in_flight) * loss;
        if (losses > 0) q = (q * visits - losses) / (visits + losses);
        float score = rule(q, child.prior, visits + losses, parent_visits, c);
        if (score > best_score) {
            best_score = score;
            best = &child;
        }
    }
    return int(best - nodes_.data());
}

int Tree::select(int through) {
    for (int above = through; above >= 0; above = nodes_[above].parent)
        nodes_[above].in_flight.add(1);
    int node = through;
    while (nodes_[node].children.acquire()) {
        node = best_child(nodes_[node]);
        nodes_[node].in_flight.add(1);
    }
    return node;
}

std::vector<int> Tree::path(int node) const {
    std::vector<int> actions;
    for (; node != kRoot; node = nodes_[node].parent) actions.push_back(nodes_[node].action);
    std::reverse(actions.begin(), actions.end());
    return actions;
}

std::vector<int> Tree::best_line(const Node& first) const {
    std::vector<int> line;
    for (const Node* node = &first; node;) {
        line.push_back(node->action);
        const Node* next = nullptr;
        for (const Node& child : children(*node))
            if (child.visits > (next ? int(next->visits) : 0)) next = &child;
        node = next;
    }
    return line;
}

bool Tree::expand(int node, std::span<const int32_t> actions, std::span<const float> priors) {
    check_priors(priors, actions.size());
    std::lock_guard lock(growth_);
    if (nodes_[node].children || !fits(actions.size())) return false;
    nodes_[node].first_child = int(nodes_.size());
    nodes_[node].favourite = actions[highest(priors)];
    for (size_t i = 0; i < actions.size(); ++i)
        nodes_.push_back({.parent = node, .action = actions[i], .prior = priors[i]});
    nodes_[node].children.publish(int(actions.size()));
    return true;
}

bool Tree::expand_by_logits(int node, std::span<const float> logits) {
    std::vector<int32_t> actions;
    std::vector<float> priors;
    actions.reserve(logits.size());
    priors.reserve(logits.size());
    for (size_t action = 0; action < logits.size(); ++action)
        if (logits[action] != -INFINITY) {
            actions.push_back(int32_t(action));
            priors.push_back(logits[action]);
        }
    softmax(priors);
    return expand(node, actions, priors);
}

bool Tree::has_room(size_t count) {
    std::lock_guard lock(growth_);
    return fits(count);
}

void Tree::set_priors(int node, std::span<const float> priors) {
    check_priors(priors, children(nodes_[node]).size());
    Node* first = &nodes_[nodes_[node].first_child];
    for (size_t i = 0; i < priors.size(); ++i) first[i].prior = priors[i];
    nodes_[node].favourite = first[highest(priors)].action;
}

void Tree::backup(int node, float value, Channel channel, float score) {
    if (!(value >= -1 && value <= 1)) throw std::invalid_argument("a value must be from -1 to 1");
    if (!std::isfinite(score)) throw std::invalid_argument("a score must be finite");
    for (; node >= 0; node = nodes_[node].parent) {
        value = -value;
        score = -score;
        if (score != 0) nodes_[node].score_total.add(score);
        nodes_[node].counts[size_t(channel)].add(1);
        nodes_[node].totals[size_t(channel)].add(value);
    }
}

void Tree::release(int leaf) {
    for (int node = leaf; node >= 0; node = nodes_[node].parent) {
        nodes_[node].in_flight.add(-1);
        nodes_[node].visits.add(1);
    }
}

void Tree::cancel(int leaf) {
    for (int node = leaf; node >= 0; node = nodes_[node].parent) nodes_[node].in_flight.add(-1);
}

// Children lie after their parent, so one pass slides the subtree to the front, in place. A kept
// node tells its children its new place, as a parent below -1; a node that is not told is dropped.
void Tree::advance(int action) {
    auto moves = children(nodes_[kRoot]);
    auto next = std::find_if(moves.begin(), moves.end(),
                             [&](const Node& child) { return child.action == action; });
    if (next == moves.end()) return clear();

    const auto root = size_t(&*next - nodes_.data());
    int kept = 0;
    for (size_t old = root; old < nodes_.size(); ++old) {
        if (old != root && nodes_[old].parent >= -1) continue;
        Node& node = nodes_[kept] = nodes_[old];
        node.parent = old == root ? -1 : -2 - node.parent;
        if (old != root && nodes_[node.parent].first_child == int(old))
            nodes_[node.parent].first_child = kept;
        for (int i = 0; i < node.children; ++i) nodes_[node.first_child + i].parent = -2 - kept;
        ++kept;
    }
    nodes_.resize(size_t(kept));
    if (!limit_) nodes_.shrink_to_fit();
}

}  // namespace keima
