// keima._native.search
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <limits>

#include "bindings/arrays.hpp"
#include "search/tree.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

auto root_moves(const Tree& tree) {
    std::vector<int32_t> actions, visits;
    std::vector<float> priors, values;
    for (const Node& child : tree.children(tree.at(Tree::kRoot))) {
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
        .def(
            "expand",
            [](Tree& tree, int node, const Input<int32_t>& actions, const Input<float>& priors) {
                tree.expand(node, view(actions), view(priors));
            },
            "node"_a, "actions"_a, "priors"_a)
        .def("backup", &Tree::backup, "node"_a, "value"_a, "channel"_a)
        .def("release", &Tree::release, "leaf"_a)
        .def(
            "visits", [](const Tree& tree, int node) { return tree.at(node).visits; }, "node"_a)
        .def_prop_ro("in_flight", [](const Tree& tree) { return tree.at(Tree::kRoot).in_flight; })
        .def("root_value",
             [](const Tree& tree) { return -tree.mean_value(tree.at(Tree::kRoot), 0); })
        .def("root_moves", root_moves);
}
