// keima._native.engine
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/arrays.hpp"
#include "engine/rollouts.hpp"
#include "engine/search.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

// `run` releases the GIL and calls back into Python, so another call could arrive in the middle.
struct Search {
    ThreadedSearch search;
    bool is_running = false;

    ThreadedSearch& idle() {
        if (is_running) throw std::invalid_argument("the search is running");
        return search;
    }
};

void construct(Search* search, std::shared_ptr<LinearPolicy> policy, const Game& root, Rule rule,
               float exploration, float mixing, int virtual_loss, float base, bool inherits_value,
               float score_weight, float untried_reduction, size_t memory, bool rollouts,
               bool values, bool priors, bool joint, bool resumes, int expansion_threshold,
               float reply_share, int batch, int symmetries) {
    const EngineSettings settings{.tree = {rule, exploration, mixing, virtual_loss, base,
                                           inherits_value, score_weight, untried_reduction},
                                  .most_nodes = memory / sizeof(Node),
                                  .rollouts = rollouts,
                                  .values = values,
                                  .policy = priors,
                                  .joint = joint,
                                  .resumes = resumes,
                                  .expansion_threshold = expansion_threshold,
                                  .reply_share = reply_share,
                                  .batch = batch,
                                  .symmetries = symmetries};
    new (search) Search{{std::move(policy), settings, root}};
}

EvaluateBatch from_python(nb::handle function) {
    return [=](Network network, std::span<const Request> requests) {
        nb::gil_scoped_acquire locked;
        nb::list games;
        std::vector<uint64_t> seeds;
        for (const Request& request : requests) {
            games.append(nb::cast(request.game, nb::rv_policy::copy));
            seeds.push_back(request.seed);
        }
        auto [logits, values, scores] =
            nb::cast<std::tuple<Input<float>, Input<float>, Input<float>>>(
                function(network == Network::kValue, games, to_array(seeds)));
        return Answers{{view(logits).begin(), view(logits).end()},
                       {view(values).begin(), view(values).end()},
                       {view(scores).begin(), view(scores).end()}};
    };
}

void run(Search& self, int simulations, double seconds, int threads, const nb::tuple& functions,
         uint64_t seed) {
    std::vector<EvaluateBatch> devices;
    for (nb::handle function : functions) devices.push_back(from_python(function));
    ThreadedSearch& search = self.idle();
    self.is_running = true;
    auto done = [](Search* owner) { owner->is_running = false; };
    std::unique_ptr<Search, decltype(done)> running(&self, done);
    nb::gil_scoped_release unlocked;
    search.run(simulations, seconds, threads, devices, seed);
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

    nb::class_<Search>(m, "ThreadedSearch")
        .def("__init__", construct, "policy"_a, "root"_a, nb::kw_only(), "rule"_a, "exploration"_a,
             "mixing"_a, "virtual_loss"_a, "exploration_base"_a, "inherits_value"_a,
             "score_weight"_a, "untried_reduction"_a, "memory"_a, "rollouts"_a, "values"_a,
             "priors"_a, "joint"_a, "resumes"_a, "expansion_threshold"_a, "reply_share"_a,
             "batch"_a, "symmetries"_a)
        .def(
            "advance", [](Search& self, int action) { self.idle().advance(action); }, "action"_a)
        .def("run", run, "simulations"_a, "seconds"_a, "threads"_a, "devices"_a, "seed"_a)
        .def_prop_ro("tree", [](Search& self) -> const Tree& { return self.idle().tree(); });
}
