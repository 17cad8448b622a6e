// keima._native.search
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>

#include "bindings/arrays.hpp"
#include "search/gumbel.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

// Python names nodes by number, so each is checked here.
const Node& at(const Tree& tree, int node) {
    if (size_t(node) >= tree.size()) throw std::out_of_range("there is no such node");
    return tree[node];
}

void expand(Tree& tree, int node, const Input<int32_t>& action_array, const Input<float>& priors) {
    auto old = tree.children(at(tree, node));
    auto actions = view(action_array);
    if (old.empty()) {
        tree.expand(node, actions, view(priors));
        return;
    }
    if (!std::equal(old.begin(), old.end(), actions.begin(), actions.end(),
                    [](const Node& child, int action) { return child.action == action; }))
        throw std::invalid_argument("the node was expanded with other actions");
    tree.set_priors(node, view(priors));
}

void backup(Tree& tree, int node, float value, Channel channel, float score) {
    at(tree, node);
    tree.backup(node, value, channel, score);
}

// By `Tree::release` or `Tree::cancel`.
template <void (Tree::*kEnd)(int)>
void end_simulations(Tree& tree, const std::vector<int>& leaves) {
    for (int leaf : leaves) {
        int below = 0;
        for (const Node& child : tree.children(at(tree, leaf))) below += child.in_flight;
        if (tree[leaf].in_flight == below) throw std::invalid_argument("the leaf was not selected");
        (tree.*kEnd)(leaf);
    }
}

template <typename T>
using Rows = nb::ndarray<const T, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

void write_counts(const Node& node, int32_t* row) {
    for (int count : {node.parent, int(node.visits), int(node.in_flight), int(node.counts[0]),
                      int(node.counts[1])})
        *row++ = count;
}

auto node_counts(const Tree& tree) {
    auto counts = allocate<int32_t>({tree.size(), 5});
    for (size_t i = 0; i < tree.size(); ++i) write_counts(tree[int(i)], counts.data() + 5 * i);
    return counts;
}

auto select_leaves(Tree& tree, size_t count) {
    std::vector<int32_t> leaves(count);
    auto counts = allocate<int32_t>({count, 5});
    for (size_t i = 0; i < count; ++i)
        write_counts(tree[leaves[i] = tree.select()], counts.data() + 5 * i);
    return std::tuple{to_array(leaves), counts};
}

auto paths(const Tree& tree, const Input<int32_t>& leaves) {
    std::vector<int16_t> actions;
    for (int leaf : view(leaves)) {
        const auto first = std::ssize(actions);
        for (const Node* node = &at(tree, leaf); node->parent >= 0; node = &tree[node->parent])
            actions.push_back(int16_t(node->action));
        std::reverse(actions.begin() + first, actions.end());
        actions.push_back(-1);
    }
    return to_array(actions);
}

void expand_many(Tree& tree, const Input<int32_t>& leaves, const Rows<int32_t>& actions,
                 const Rows<float>& priors) {
    const size_t width = priors.shape(1);
    if (priors.shape(0) != leaves.size() || actions.size() != priors.size())
        throw std::invalid_argument("each leaf needs its actions and their priors");
    for (size_t i = 0; i < leaves.size(); ++i) {
        const float* row = priors.data() + i * width;
        const auto count = size_t(std::find(row, row + width, 0.0f) - row);
        at(tree, leaves(i));
        if (count) tree.expand(leaves(i), {actions.data() + i * width, count}, {row, count});
    }
}

void backup_many(Tree& tree, const Input<int32_t>& leaves, const Input<float>& values,
                 const Input<float>& scores, Channel channel) {
    if (values.size() != leaves.size()) throw std::invalid_argument("each leaf needs its value");
    for (size_t i = 0; i < leaves.size(); ++i)
        backup(tree, leaves(i), values(i), channel, i < scores.size() ? scores(i) : 0);
}

// A move is named by its place among the root's, and -1 leaves the choice to the tree.
auto select_many(Tree& tree, const std::vector<int>& moves) {
    const Node& root = tree[Tree::kRoot];
    for (int move : moves)
        if (move < -1 || move >= root.children) throw std::out_of_range("there is no such move");
    std::vector<int> leaves;
    std::vector<std::vector<int>> paths;
    for (int move : moves) {
        leaves.push_back(tree.select(move < 0 ? Tree::kRoot : root.first_child + move));
        paths.push_back(tree.path(leaves.back()));
    }
    return std::tuple{leaves, paths};
}

void expand_and_backup(
    Tree& tree, const std::vector<int>& leaves,
    const nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>& logits,
    const Input<float>& values, const Input<float>& scores) {
    if (logits.shape(0) != leaves.size() || values.size() != leaves.size())
        throw std::invalid_argument("each leaf needs its logits and its value");
    for (size_t i = 0; i < leaves.size(); ++i) {
        at(tree, leaves[i]);
        tree.expand_by_logits(leaves[i], {logits.data() + i * logits.shape(1), logits.shape(1)});
        tree.backup(leaves[i], values(i), Channel::kNetwork, i < scores.size() ? scores(i) : 0);
    }
}

auto best_lines(const Tree& tree) {
    std::vector<std::vector<int>> lines;
    for (const Node& child : tree.children(tree[Tree::kRoot]))
        lines.push_back(tree.best_line(child));
    return lines;
}

auto root_scores(const Tree& tree) {
    std::vector<float> scores;
    for (const Node& child : tree.children(tree[Tree::kRoot]))
        scores.push_back(tree.mean_score(child, std::numeric_limits<float>::quiet_NaN()));
    return to_array(scores);
}

auto root_moves(const Tree& tree) {
    std::vector<int32_t> actions, visits;
    std::vector<float> priors, values;
    for (const Node& child : tree.children(tree[Tree::kRoot])) {
        actions.push_back(child.action);
        visits.push_back(child.visits);
        priors.push_back(child.prior);
        values.push_back(tree.mean_value(child, std::numeric_limits<float>::quiet_NaN()));
    }
    return std::tuple{to_array(actions), to_array(priors), to_array(visits), to_array(values)};
}

}  // namespace

NB_MODULE(search, m) {
    nb::enum_<Channel>(m, "Channel")
        .value("NETWORK", Channel::kNetwork)
        .value("ROLLOUT", Channel::kRollout);
    nb::enum_<Rule>(m, "Rule").value("PUCT", Rule::kPuct).value("UCT", Rule::kUct);

    nb::class_<Tree>(m, "Tree")
        .def(
            "__init__",
            [](Tree* tree, Rule rule, float exploration, float mixing, int virtual_loss, float base,
               bool inherits_value, float score_weight, float untried_reduction) {
                new (tree) Tree({rule, exploration, mixing, virtual_loss, base, inherits_value,
                                 score_weight, untried_reduction});
            },
            "rule"_a, "exploration"_a, "mixing"_a, "virtual_loss"_a, "exploration_base"_a = 0.0f,
            "inherits_value"_a = true, "score_weight"_a = 0.0f, "untried_reduction"_a = 0.0f)
        .def("select_many", select_many, "moves"_a)
        .def("expand_and_backup", expand_and_backup, "leaves"_a, "logits"_a, "values"_a, "scores"_a)
        .def(
            "advance",
            [](Tree& tree, int action) {
                if (tree[Tree::kRoot].in_flight) throw std::invalid_argument("a leaf is selected");
                tree.advance(action);
            },
            "action"_a)
        .def("expand", expand, "node"_a, "actions"_a, "priors"_a)
        .def("backup", backup, "node"_a, "value"_a, "channel"_a, "score"_a = 0.0f)
        .def("release", end_simulations<&Tree::release>, "leaves"_a)
        .def("cancel", end_simulations<&Tree::cancel>, "leaves"_a)
        .def("select_leaves", select_leaves, "count"_a)
        .def(
            "reserve", [](Tree& tree, size_t memory) { tree.reserve(memory / sizeof(Node)); },
            "memory"_a)
        .def("paths", paths, "leaves"_a)
        .def("expand_many", expand_many, "leaves"_a, "actions"_a, "priors"_a)
        .def("backup_many", backup_many, "leaves"_a, "values"_a, "scores"_a, "channel"_a)
        .def("node_counts", node_counts)
        .def(
            "claim", [](Tree& tree, int node) { return at(tree, node), tree.claim(node); },
            "node"_a)
        .def(
            "visits", [](const Tree& tree, int node) { return int(at(tree, node).visits); },
            "node"_a)
        .def_prop_ro("in_flight", [](const Tree& tree) { return int(tree[Tree::kRoot].in_flight); })
        .def_prop_ro("is_expanded", [](const Tree& tree) { return tree[Tree::kRoot].children > 0; })
        .def_prop_ro("move_count", [](const Tree& tree) { return int(tree[Tree::kRoot].children); })
        .def_prop_ro("memory", [](const Tree& tree) { return tree.size() * sizeof(Node); })
        .def("best_lines", best_lines)
        .def("root_value", [](const Tree& tree) { return -tree.mean_value(tree[Tree::kRoot], 0); })
        .def("root_scores", root_scores)
        .def("root_moves", root_moves);

    nb::class_<SequentialHalving>(m, "SequentialHalving")
        .def(
            "__init__",
            [](SequentialHalving* halving, const Tree& tree, const Input<double>& noise,
               int simulations, int considered, float value_scale) {
                new (halving)
                    SequentialHalving(tree, view(noise), simulations, considered, value_scale);
            },
            "tree"_a, "noise"_a, "simulations"_a, "considered"_a, "value_scale"_a,
            nb::keep_alive<1, 2>())
        .def("next_round", &SequentialHalving::next_round)
        .def_prop_ro("best", &SequentialHalving::best)
        .def("target", [](const SequentialHalving& halving) { return to_array(halving.target()); });
}
