// keima._native.engine
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <limits>

#include "bindings/arrays.hpp"
#include "engine/rollouts.hpp"
#include "engine/search.hpp"
#include "go/planes.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

// `run` releases the GIL and calls back into Python, so another call could arrive in the middle.
struct Search {
    ThreadedSearch search;
    size_t side;
    bool is_running = false;

    ThreadedSearch& idle() {
        if (is_running) throw std::invalid_argument("the search is running");
        return search;
    }
};

void construct(Search* search, std::shared_ptr<LinearPolicy> policy, const Game& root, Rule rule,
               float exploration, float mixing, int virtual_loss, size_t memory, bool rollouts,
               bool values, bool priors, int expansion_threshold, float prior_temperature,
               float reply_share, int batch, int symmetries) {
    const EngineSettings settings{.tree = {rule, exploration, mixing, virtual_loss},
                                  .most_nodes = memory / sizeof(Node),
                                  .rollouts = rollouts,
                                  .values = values,
                                  .policy = priors,
                                  .expansion_threshold = expansion_threshold,
                                  .prior_temperature = prior_temperature,
                                  .reply_share = reply_share,
                                  .batch = batch,
                                  .symmetries = symmetries};
    new (search) Search{{std::move(policy), settings, root}, size_t(root.size())};
}

Device to_device(nb::handle function, size_t side) {
    return [=](Network network, size_t count, const uint8_t* planes, float* out) {
        nb::gil_scoped_acquire locked;
        auto input = allocate<uint8_t>({count, side, side, size_t(kPlanes)});
        std::memcpy(input.data(), planes, input.size());
        auto output = nb::cast<Input<float>>(function(network == Network::kValue, input));
        if (output.size() != count * (network == Network::kValue ? 1 : side * side))
            throw std::invalid_argument("a device's answer has the wrong length");
        std::copy_n(output.data(), output.size(), out);
    };
}

void run(Search& self, int simulations, double seconds, int threads, const nb::tuple& functions,
         uint64_t seed) {
    std::vector<Device> devices;
    for (nb::handle function : functions) devices.push_back(to_device(function, self.side));
    ThreadedSearch& search = self.idle();
    self.is_running = true;
    auto done = [](Search* owner) { owner->is_running = false; };
    std::unique_ptr<Search, decltype(done)> running(&self, done);
    nb::gil_scoped_release unlocked;
    search.run(simulations, seconds, threads, devices, seed);
}

auto root_moves(Search& self) {
    const Tree& tree = self.idle().tree();
    std::vector<std::tuple<int, float, int, float, std::vector<int>>> moves;
    for (const Node& child : tree.children(tree[Tree::kRoot]))
        moves.emplace_back(child.action, child.prior, child.visits,
                           tree.mean_value(child, std::numeric_limits<float>::quiet_NaN()),
                           tree.best_line(child));
    return moves;
}

Output<int8_t> rollout_ownership(const LinearPolicy& policy, const Game& game, size_t rollouts,
                                 uint64_t seed, bool alternate) {
    Position start = game.position();
    auto array = allocate<int8_t>({rollouts, size_t(game.size() * game.size())});
    nb::gil_scoped_release unlocked;
    Random random(seed);
    int8_t* out = array.data();
    for (size_t i = 0; i < rollouts; ++i) {
        if (alternate) start.play(kPass);
        start.passes = 0;
        const Grid<Color> owners = roll_out(policy, start, random).owners();
        start.board.for_each_point([&](Point point) {
            *out++ = int8_t((owners[point] == kBlack) - (owners[point] == kWhite));
        });
    }
    return array;
}

}  // namespace

NB_MODULE(engine, m) {
    for (const char* name : {"keima._native.rollout", "keima._native.search"})
        nb::module_::import_(name);
    m.def("rollout_ownership", rollout_ownership, "policy"_a, "game"_a, "rollouts"_a, "seed"_a,
          "alternate"_a = false);

    nb::class_<Search>(m, "Search")
        .def("__init__", construct, "policy"_a, "root"_a, nb::kw_only(), "rule"_a, "exploration"_a,
             "mixing"_a, "virtual_loss"_a, "memory"_a, "rollouts"_a, "values"_a, "priors"_a,
             "expansion_threshold"_a, "prior_temperature"_a, "reply_share"_a, "batch"_a,
             "symmetries"_a)
        .def(
            "advance", [](Search& self, int action) { self.idle().advance(action); }, "action"_a)
        .def("run", run, "simulations"_a, "seconds"_a, "threads"_a, "devices"_a, "seed"_a)
        .def("root_moves", root_moves)
        .def("root_value",
             [](Search& self) {
                 const Tree& tree = self.idle().tree();
                 return -tree.mean_value(tree[Tree::kRoot], 0);
             })
        .def_prop_ro("visits",
                     [](Search& self) { return int(self.idle().tree()[Tree::kRoot].visits); })
        .def_prop_ro("memory",
                     [](Search& self) { return self.idle().tree().size() * sizeof(Node); });
}
