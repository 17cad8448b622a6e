// The search tree. It holds statistics and no positions, so it serves any alternating game.
//
// One simulation is: select() a leaf; expand() it and backup() values as they arrive; release() it.
// Values are from the side to move: at the leaf for backup(), at the root for what is read out.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace keima {

enum class Channel { kNetwork, kRollout };
enum class Rule { kPuct, kUct };

struct TreeSettings {
    Rule rule;
    float exploration;  // c_puct, or UCT's constant
    float mixing;       // lambda: the rollouts' share of a value
    int virtual_loss;   // lost games that stand in for each simulation in flight
};

// A position, and the edge that leads to it. Totals are for the player who moved along that edge.
struct Node {
    int parent = -1;
    int action = -1;
    float prior = 0;
    int first_child = 0;
    int children = 0;
    int visits = 0;               // finished simulations
    int in_flight = 0;            // selected and not yet released
    std::array<int, 2> counts{};  // by Channel
    std::array<float, 2> totals{};
};

class Tree {
public:
    static constexpr int kRoot = 0;

    explicit Tree(TreeSettings settings);

    // Walks to a leaf, leaving a virtual loss on the way.
    int select();

    // The actions that lead from the root to a node.
    std::vector<int> path(int node) const;

    // Gives a leaf its children. For a node that has these children, it replaces their priors.
    void expand(int node, std::span<const int32_t> actions, std::span<const float> priors);

    void backup(int node, float value, Channel channel);

    // Ends a simulation: its virtual loss becomes one visit.
    void release(int leaf);

    // Throws std::out_of_range for a node that does not exist.
    const Node& at(int node) const { return nodes_.at(size_t(node)); }
    std::span<const Node> children(const Node& node) const {
        return {nodes_.data() + node.first_child, size_t(node.children)};
    }

    // The mixed value Q for the player who moved into the node, or `unknown` before any result.
    float mean_value(const Node& node, float unknown) const;

private:
    int best_child(const Node& parent) const;

    TreeSettings settings_;
    std::vector<Node> nodes_;
};

}  // namespace keima
