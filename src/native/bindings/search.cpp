// keima._native.search
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>

#include "bindings/arrays.hpp"
#include "search/tree.hpp"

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

void backup(Tree& tree, int node, float value, Channel channel) {
    at(tree, node);
    tree.backup(node, value, channel);
}

void release(Tree& tree, int leaf) {
    int below = 0;
    for (const Node& child : tree.children(at(tree, leaf))) below += child.in_flight;
    if (tree[leaf].in_flight == below) throw std::invalid_argument("the leaf was not selected");
    tree.release(leaf);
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
            [](Tree* tree, Rule rule, float exploration, float mixing, int virtual_loss) {
                new (tree) Tree({rule, exploration, mixing, virtual_loss});
            },
            "rule"_a, "exploration"_a, "mixing"_a, "virtual_loss"_a)
        .def("select",
             [](Tree& tree) {
                 int leaf = tree.select();
                 return std::tuple{leaf, tree.path(leaf)};
             })
        .def("expand", expand, "node"_a, "actions"_a, "priors"_a)
        .def("backup", backup, "node"_a, "value"_a, "channel"_a)
        .def("release", release, "leaf"_a)
        .def(
            "visits", [](const Tree& tree, int node) { return int(at(tree, node).visits); },
            "node"_a)
        .def_prop_ro("in_flight", [](const Tree& tree) { return int(tree[Tree::kRoot].in_flight); })
        .def("root_value", [](const Tree& tree) { return -tree.mean_value(tree[Tree::kRoot], 0); })
        .def("root_moves", root_moves);
}
