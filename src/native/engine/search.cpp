#include "engine/search.hpp"

#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <thread>

#include "engine/rollouts.hpp"
#include "go/planes.hpp"

namespace keima {
namespace {

constexpr int kMostThreads = 1024;

// A softmax over the stones. Pass gets the share that a uniform prior would give it.
template <typename Logit>
std::vector<float> priors_of(std::span<const int32_t> actions, int pass, Logit logit) {
    std::vector<float> priors(actions.size());
    float highest = -std::numeric_limits<float>::infinity(), sum = 0;
    for (int action : actions)
        if (action != pass) highest = std::max(highest, logit(action));
    for (size_t i = 0; i < actions.size(); ++i)
        if (actions[i] != pass) sum += priors[i] = std::exp(logit(actions[i]) - highest);
    const float pass_share = 1 / float(actions.size());
    for (size_t i = 0; i < actions.size(); ++i)
        priors[i] = actions[i] == pass ? pass_share : priors[i] / sum * (1 - pass_share);
    return priors;
}

}  // namespace

class ThreadedSearch::Budget {
public:
    Budget(int simulations, double seconds) : left_(simulations), seconds_(seconds) {}

    bool spend() {
        std::chrono::duration<double> used = std::chrono::steady_clock::now() - start_;
        return used.count() < seconds_ && left_.add(-1) > 0;
    }

private:
    Relaxed<int> left_;
    double seconds_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

ThreadedSearch::ThreadedSearch(std::shared_ptr<const LinearPolicy> policy,
                               const EngineSettings& settings, const Game& root)
    : policy_(std::move(policy)),
      settings_(settings),
      root_(root),
      tree_(settings.tree, settings.most_nodes) {
    if (settings.most_nodes < kMaxArea + 2 || settings.most_nodes > size_t{1} << 30)
        throw std::invalid_argument("the tree needs room for the root, and at most 2^30 nodes");
    if (settings.batch < 1 || !(settings.prior_temperature > 0))
        throw std::invalid_argument("the batch and the temperature must be positive");
    if (settings.symmetries < 1 || settings.symmetries > kSymmetries)
        throw std::invalid_argument("symmetries must be from 1 to 8");
    root_.resume();
}

// Whether to end the game is for the caller to decide, by who is alive. So the root never knows of
// a pass, and what was searched below one, where a second would have ended the game, is dropped.
void ThreadedSearch::advance(int action) {
    root_.play(action, true);
    if (root_.position().passes) tree_.clear();
    tree_.advance(action);
    root_.resume();
}

void ThreadedSearch::run(int simulations, double seconds, int threads,
                         std::span<const Device> devices, uint64_t seed) {
    if (simulations < 0 || threads < 1 || threads > kMostThreads)
        throw std::invalid_argument("the simulations or the threads are out of range");
    if (devices.empty() && (settings_.values || settings_.policy))
        throw std::invalid_argument("networks need a device");
    Budget budget(simulations, seconds);
    Worker worker{Random(seed), root_};
    const Device* first = devices.empty() ? nullptr : &devices[0];
    try {
        prepare_root(worker, first);
        if (threads == 1)
            run_alone(worker, budget, first);
        else
            run_together(worker.random, budget, threads, devices);
    } catch (...) {
        tree_.clear();
        throw;
    }
}

void ThreadedSearch::prepare_root(Worker& worker, const Device* device) {
    Requests requests(1, 1, 0);
    if (!tree_[Tree::kRoot].children) expand(worker, Tree::kRoot, requests);
    if (settings_.values && tree_.claim(Tree::kRoot))
        request(worker, Tree::kRoot, Network::kValue, requests);
    if (device) serve(*device, requests, false);
}

void ThreadedSearch::run_alone(Worker& worker, Budget& budget, const Device* device) {
    const auto batch = size_t(settings_.batch);
    Requests requests(batch, batch, 0);
    for (size_t done = batch; done == batch;) {
        for (done = 0; done < batch && budget.spend(); ++done) simulate(worker, requests);
        if (device) serve(*device, requests, false);
    }
}

void ThreadedSearch::run_together(Random& seeds, Budget& budget, int threads,
                                  std::span<const Device> devices) {
    const auto batch = size_t(settings_.batch);
    Requests requests(batch, batch * std::max(devices.size(), size_t{1}), threads);
    std::exception_ptr failure;
    std::mutex failing;
    auto guarded = [&](auto work) {
        try {
            work();
        } catch (...) {
            std::lock_guard lock(failing);
            if (!failure) failure = std::current_exception();
            requests.abandon();
        }
    };
    auto search = [&](uint64_t seed) {
        Worker worker{Random(seed), root_};
        while (true) {
            if (settings_.values) requests.wait_for_room(Network::kValue);
            if (!settings_.rollouts) requests.wait_for_room(Network::kPolicy);
            if (requests.is_abandoned() || !budget.spend()) break;
            simulate(worker, requests);
        }
        requests.producer_done();
    };

    std::vector<std::thread> team;
    guarded([&] {
        for (int i = 0; i < threads; ++i)
            team.emplace_back(guarded, [&, seed = seeds.next()] { search(seed); });
        for (size_t i = 1; i < devices.size(); ++i)
            team.emplace_back(guarded, [&, i] { serve(devices[i], requests, true); });
        if (!devices.empty()) serve(devices[0], requests, true);
    });
    for (std::thread& thread : team) thread.join();
    if (failure) std::rethrow_exception(failure);
}

void ThreadedSearch::simulate(Worker& worker, Requests& requests) {
    const int leaf = tree_.select();
    descend(worker, leaf);
    const Position& position = worker.game.position();
    if (position.passes >= 2) {
        if (settings_.values) tree_.backup(leaf, worker.game.outcome(), Channel::kNetwork);
        if (settings_.rollouts) tree_.backup(leaf, worker.game.outcome(), Channel::kRollout);
        tree_.release(leaf);
        return;
    }

    if (tree_[leaf].visits >= settings_.expansion_threshold && !requests.is_full(Network::kPolicy))
        expand(worker, leaf, requests);
    const bool is_queued = settings_.values && tree_.claim(leaf);
    if (is_queued) request(worker, leaf, Network::kValue, requests);
    if (settings_.rollouts) {
        const ReplyCache* replies = settings_.reply_share > 0 ? &replies_ : nullptr;
        Board end = roll_out(*policy_, position, worker.random, replies, settings_.reply_share);
        tree_.backup(leaf, area_outcome(end, root_.komi(), position.to_move), Channel::kRollout);
    }
    // With no rollout, the virtual loss stands until the value arrives.
    if (settings_.rollouts || !is_queued) tree_.release(leaf);
}

void ThreadedSearch::descend(Worker& worker, int leaf) {
    if (leaf == Tree::kRoot) {
        worker.game = root_;
        return;
    }
    const Node& node = tree_[leaf];
    descend(worker, node.parent);
    if (settings_.rollouts && settings_.reply_share > 0)
        replies_.remember(worker.game.position(),
                          to_point(tree_[node.parent].favourite, root_.size()));
    worker.game.play(node.action, true);
}

void ThreadedSearch::expand(Worker& worker, int leaf, Requests& requests) {
    if (!tree_.has_room(kMaxArea + 1)) return;
    const Game& game = worker.game;
    const int pass = game.size() * game.size();
    std::vector<int32_t> actions{pass};
    for (int action = 0; action < pass; ++action)
        if (game.is_sensible(to_point(action, game.size()))) {
            actions.push_back(action);  // shuffled, since the tree gives ties to the first
            std::swap(actions.back(), actions[worker.random.below(actions.size())]);
        }
    std::array<float, kMaxArea> logits;
    policy_->logits(game.position(), true, logits.data());
    auto priors = priors_of(actions, pass, [&](int action) { return logits[action]; });
    if (tree_.expand(leaf, actions, priors) && settings_.policy)
        request(worker, leaf, Network::kPolicy, requests);
}

void ThreadedSearch::request(Worker& worker, int node, Network network, Requests& requests) {
    const int symmetry = int(worker.random.below(uint64_t(settings_.symmetries)));
    std::vector<uint8_t> planes(size_t(root_.size() * root_.size() * kPlanes));
    encode(worker.game.position(), symmetry, kPlanes, worker.ladders, planes.data());
    requests.push(network, {node, symmetry, std::move(planes)});
}

void ThreadedSearch::serve(const Device& device, Requests& requests, bool wait) {
    const auto area = size_t(root_.size() * root_.size());
    std::vector<uint8_t> planes;
    std::vector<float> out;
    while (true) {
        const auto [network, batch] = requests.take(wait);
        if (batch.empty()) return;
        planes.clear();
        for (const Request& each : batch)
            planes.insert(planes.end(), each.planes.begin(), each.planes.end());
        out.resize(batch.size() * (network == Network::kPolicy ? area : 1));
        device(network, batch.size(), planes.data(), out.data());
        for (size_t i = 0; i < batch.size(); ++i) {
            if (network == Network::kPolicy) {
                deliver_priors(batch[i], &out[i * area]);
                continue;
            }
            tree_.backup(batch[i].node, out[i], Channel::kNetwork);
            if (!settings_.rollouts && batch[i].node != Tree::kRoot) tree_.release(batch[i].node);
        }
    }
}

void ThreadedSearch::deliver_priors(const Request& request, const float* logits) {
    const int size = root_.size();
    std::vector<int32_t> actions;
    for (const Node& child : tree_.children(tree_[request.node])) actions.push_back(child.action);
    tree_.set_priors(request.node, priors_of(actions, size * size, [&](int action) {
                         auto [row, column] =
                             transform(action / size, action % size, request.symmetry, size - 1);
                         return logits[row * size + column] / settings_.prior_temperature;
                     }));
}

}  // namespace keima
