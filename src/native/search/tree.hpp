// The search tree. It holds statistics and no positions, so it serves any alternating game.
//
// One simulation is: select() a leaf; expand() it and backup() values as they arrive; release() it.
// Values are from the side to move: at the leaf for backup(), at the root for what is read out.
//
// Any number of threads may run simulations on a tree that has a limit. Only growing takes a lock.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "search/relaxed.hpp"

namespace keima {

enum class Channel { kNetwork, kRollout };
enum class Rule { kPuct, kUct };

struct TreeSettings {
    Rule rule;
    float exploration;  // c_puct, or UCT's constant
    float mixing;       // lambda: the rollouts' share of a value
    int virtual_loss;   // lost games that stand in for each simulation in flight

    float exploration_base = 0;   // AlphaZero's c_puct grows by ln((1 + N + base) / base); 0 is off
    bool inherits_value = true;   // an untried move is worth as much as its position, or else 0
    float score_weight = 0;       // the most that a better score can add to a move's value
    float untried_reduction = 0;  // of an untried move's value, times the root of the tried priors
};

// A position, and the edge that leads to it. Totals are for the player who moved along that edge.
struct Node {
    int parent = -1;
    int action = -1;
    int first_child = 0;
    Relaxed<int> children{};
    Relaxed<float> prior{};
    Relaxed<int> favourite = -1;           // the action with the highest prior among its children
    Relaxed<int> visits{};                 // finished simulations
    Relaxed<int> in_flight{};              // selected and not yet released
    Relaxed<int> claims{};                 // see Tree::claim
    std::array<Relaxed<int>, 2> counts{};  // by Channel
    std::array<Relaxed<float>, 2> totals{};
    Relaxed<float> score_total{};  // in points, over the network's evaluations
};

// In place: logits to probabilities.
void softmax(std::span<float> values);

class Tree {
public:
    static constexpr int kRoot = 0;

    // With a limit on its nodes, they never move in memory. 0 means no limit.
    explicit Tree(TreeSettings settings, size_t limit = 0);

    // Walks to a leaf, leaving a virtual loss on the way. It may be told a node to go through.
    int select(int through = kRoot);

    // The actions that lead from the root to a node.
    std::vector<int> path(int node) const;

    // A node's action, and the most visited ones below it.
    std::vector<int> best_line(const Node& node) const;

    // Gives a leaf its children. Returns false if it has some already, or the tree is full.
    bool expand(int node, std::span<const int32_t> actions, std::span<const float> priors);

    // Likewise, with a child for each logit above -infinity, and their softmax as priors.
    bool expand_by_logits(int node, std::span<const float> logits);

    bool has_room(size_t nodes);

    // Replaces the priors of a node's children.
    void set_priors(int node, std::span<const float> priors);

    // True for the first caller only, so that a position is sent to the value network once.
    bool claim(int node) { return nodes_[node].claims.add(1) == 0; }

    void backup(int node, float value, Channel channel, float score = 0);

    // Ends a simulation: its virtual loss becomes one visit.
    void release(int leaf);

    // Takes back the virtual loss of a simulation that came to nothing.
    void cancel(int leaf);

    // These need a tree with no simulation in flight.
    void advance(int action);  // keeps only what lies below this move
    void clear() { nodes_.assign(1, Node{}); }
    void reserve(size_t nodes) { nodes_.reserve(nodes); }
    size_t size() const { return nodes_.size(); }

    const Node& operator[](int node) const { return nodes_[size_t(node)]; }
    std::span<const Node> children(const Node& node) const {
        auto count = size_t(node.children.acquire());
        return {nodes_.data() + (count ? node.first_child : 0), count};
    }

    // The mixed value Q for the player who moved into the node, or `unknown` before any result.
    float mean_value(const Node& node, float unknown) const;
    float mean_score(const Node& node, float unknown) const;

private:
    int best_child(const Node& parent) const;
    bool fits(size_t count) const { return !limit_ || nodes_.size() + count <= limit_; }

    TreeSettings settings_;
    size_t limit_;
    std::vector<Node> nodes_;
    std::mutex growth_;
};

}  // namespace keima
