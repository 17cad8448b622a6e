// keima._native.rollout
#include <nanobind/stl/array.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/batch.hpp"
#include "rollout/playout.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

Output<uint64_t> played_patterns(const nb::sequence& sequence, const Input<int64_t>& move_array) {
    Batch games(sequence);
    auto moves = games.one_each(move_array);
    auto array = allocate<uint64_t>({games.size(), kPatternKinds});
    nb::gil_scoped_release unlocked;
    for (size_t i = 0; i < games.size(); ++i) {
        if (size_t(moves[i]) > games.area()) throw std::invalid_argument("a move is off the board");
        auto keys = pattern_keys(games[i].position(), to_point(int(moves[i]), games[i].size()));
        std::copy(keys.begin(), keys.end(), array.data() + i * kPatternKinds);
    }
    return array;
}

auto active_features(const FeatureSet& set, const nb::sequence& sequence, bool tree_rows) {
    Batch games(sequence);
    std::vector<int64_t> cells, features;
    {
        nb::gil_scoped_release unlocked;
        for (size_t i = 0; i < games.size(); ++i) {
            const Position& position = games[i].position();
            const Grid<uint8_t> digits = read_digits(position.board);
            auto emit = [&](Point point, int feature) {
                cells.push_back(int64_t(i * games.area()) + to_action(point, games[i].size()));
                features.push_back(feature);
            };
            if (tree_rows)
                set.tree_features(position, digits, emit);
            else
                set.rollout_features(position, digits, emit);
        }
    }
    return std::tuple{to_array(cells), to_array(features)};
}

Output<float> logits(const LinearPolicy& policy, const nb::sequence& sequence, bool tree) {
    Batch games(sequence);
    auto array = allocate<float>({games.size(), games.area()});
    nb::gil_scoped_release unlocked;
    for (size_t i = 0; i < games.size(); ++i)
        policy.logits(games[i].position(), tree, array.data() + i * games.area());
    return array;
}

auto rollouts(const LinearPolicy& policy, const nb::sequence& sequence,
              const Input<uint64_t>& seed_array) {
    Batch games(sequence);
    auto seeds = games.one_each(seed_array);
    auto outcomes = allocate<float>({games.size()});
    auto lengths = allocate<int32_t>({games.size()});
    {
        nb::gil_scoped_release unlocked;
        for (size_t i = 0; i < games.size(); ++i) {
            const Position& start = games[i].position();
            Playout playout(policy, start);
            Random random(seeds[i]);
            playout.finish([&](const Position&) { return playout.sample(random); });
            const Position& end = playout.position();
            outcomes.data()[i] = area_outcome(end.board, games[i].komi(), start.to_move);
            lengths.data()[i] = end.turn - start.turn;
        }
    }
    return std::tuple{outcomes, lengths};
}

Output<int64_t> draw_counts(const LinearPolicy& policy, const Game& game,
                            const std::vector<int>& actions, int draws, uint64_t seed) {
    Playout playout(policy, game.position());
    Position checked = game.position();
    Random random(seed);
    for (int action : actions) {
        checked.play_checked(action);
        playout.sample(random);
        playout.play(checked.last);
    }
    std::vector<int64_t> counts(size_t(game.size() * game.size() + 1));
    for (int i = 0; i < draws; ++i) ++counts[to_action(playout.sample(random), game.size())];
    return to_array(counts);
}

}  // namespace

NB_MODULE(rollout, m) {
    nb::module_::import_("keima._native.go");
    m.attr("NO_PATTERN") = kNoPattern;
    m.def("played_patterns", played_patterns, "games"_a, "moves"_a);

    nb::class_<FeatureSet>(m, "FeatureSet")
        .def(
            "__init__",
            [](FeatureSet* set, const std::array<Input<uint64_t>, kPatternKinds>& keys) {
                new (set) FeatureSet({view(keys[0]), view(keys[1]), view(keys[2]), view(keys[3])});
            },
            "keys"_a)
        .def("__len__", &FeatureSet::size)
        .def("active", active_features, "games"_a, nb::kw_only(), "tree_rows"_a);

    nb::class_<LinearPolicy>(m, "LinearPolicy")
        .def(
            "__init__",
            [](LinearPolicy* policy, std::shared_ptr<FeatureSet> features,
               const Input<float>& rollout, const Input<float>& tree) {
                new (policy) LinearPolicy(std::move(features), view(rollout), view(tree));
            },
            "features"_a, "rollout"_a, "tree"_a)
        .def("logits", logits, "games"_a, nb::kw_only(), "tree"_a)
        .def("rollouts", rollouts, "games"_a, "seeds"_a)
        .def("draw_counts", draw_counts, "game"_a, "actions"_a, "draws"_a, "seed"_a);
}
