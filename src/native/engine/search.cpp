#include "engine/search.hpp"

#include <chrono>
#include <cmath>
#include <stdexcept>
#include <thread>

#include "engine/rollouts.hpp"

namespace keima {
namespace {

constexpr int kMostThreads = 1024;

// A softmax over the stones. Pass gets the share that a uniform prior would give it.
std::vector<float> priors_of(std::span<const int32_t> actions, int pass, const float* logits) {
    std::vector<float> priors;
    for (int action : actions) priors.push_back(action == pass ? -INFINITY : logits[action]);
    softmax(priors);
    const float pass_share = 1 / float(actions.size());
    for (size_t i = 0; i < actions.size(); ++i)
        priors[i] = actions[i] == pass ? pass_share : priors[i] * (1 - pass_share);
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
    if (settings.batch < 1) throw std::invalid_argument("the batch must be positive");
    if (settings.joint && !settings.values) throw std::invalid_argument("joint needs values");
    if (settings.symmetries < 1 || settings.symmetries > kSymmetries)
        throw std::invalid_argument("symmetries must be from 1 to 8");
    if (settings.resumes) root_.resume();
}

// With `resumes`, the caller decides by who is alive whether to end the game. So the root forgets a
// pass, and what was searched below one, where a second would have ended the game, is dropped.
void ThreadedSearch::advance(int action) {
    root_.play(action, true, true);
    if (settings_.resumes && root_.position().passes) {
        tree_.clear();
        root_.resume();
    }
    tree_.advance(action);
}

void ThreadedSearch::run(int simulations, double seconds, int threads,
                         std::span<const EvaluateBatch> devices, uint64_t seed) {
    if (simulations < 0 || threads < 1 || threads > kMostThreads)
        throw std::invalid_argument("the simulations or the threads are out of range");
    if (devices.empty() && (settings_.values || settings_.policy))
        throw std::invalid_argument("networks need a device");
    Budget budget(simulations, seconds);
    Worker worker{Random(seed), root_};
    const EvaluateBatch* first = devices.empty() ? nullptr : &devices[0];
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

void ThreadedSearch::prepare_root(Worker& worker, const EvaluateBatch* device) {
    Requests requests(1, 1, 0);
    if (settings_.joint) {
        if (!tree_[Tree::kRoot].children)
            request(worker, tree_.select(), Network::kValue, requests);
    } else {
        if (!tree_[Tree::kRoot].children) expand(worker, Tree::kRoot, requests);
        if (settings_.values && tree_.claim(Tree::kRoot))
            request(worker, Tree::kRoot, Network::kValue, requests);
    }
    if (device) serve(*device, requests, false);
}

void ThreadedSearch::run_alone(Worker& worker, Budget& budget, const EvaluateBatch* device) {
    const auto batch = size_t(settings_.batch);
    Requests requests(batch, batch, 0);
    for (size_t done = batch; done == batch;) {
        for (done = 0; done < batch && budget.spend(); ++done) simulate(worker, requests);
        if (device) serve(*device, requests, false);
    }
}

void ThreadedSearch::run_together(Random& seeds, Budget& budget, int threads,
                                  std::span<const EvaluateBatch> devices) {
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
        const auto score = float(worker.game.black_score()) * (position.to_move == kBlack ? 1 : -1);
        if (settings_.values) tree_.backup(leaf, worker.game.outcome(), Channel::kNetwork, score);
        if (settings_.rollouts) tree_.backup(leaf, worker.game.outcome(), Channel::kRollout);
        tree_.release(leaf);
        return;
    }

    const bool is_ripe = !settings_.joint && tree_[leaf].visits >= settings_.expansion_threshold;
    if (is_ripe && !requests.is_full(Network::kPolicy)) expand(worker, leaf, requests);
    const bool is_queued = settings_.joint || (settings_.values && tree_.claim(leaf));
    if (is_queued) request(worker, leaf, Network::kValue, requests);
    if (settings_.rollouts) {
        const ReplyCache* replies = settings_.reply_share > 0 ? &replies_ : nullptr;
        Board end = roll_out(*policy_, position, worker.random, replies, settings_.reply_share);
        tree_.backup(leaf, area_outcome(end, root_.komi(), position.to_move), Channel::kRollout);
    }
    // With no rollout, or no children to come without it, the virtual loss waits for the answer.
    if (!settings_.joint && (settings_.rollouts || !is_queued)) tree_.release(leaf);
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
    auto priors = priors_of(actions, pass, logits.data());
    if (tree_.expand(leaf, actions, priors) && settings_.policy)
        request(worker, leaf, Network::kPolicy, requests);
}

void ThreadedSearch::request(Worker& worker, int node, Network network, Requests& requests) {
    requests.push(network,
                  {node, worker.random.below(uint64_t(settings_.symmetries)), worker.game});
}

void ThreadedSearch::serve(const EvaluateBatch& device, Requests& requests, bool wait) {
    const auto actions = size_t(root_.size() * root_.size() + 1);
    while (true) {
        const auto [network, batch] = requests.take(wait);
        if (batch.empty()) return;
        const Answers answers = device(network, batch);
        const bool is_value = network == Network::kValue;
        const size_t width = !is_value || settings_.joint ? actions : 0;
        if (answers.logits.size() < batch.size() * width ||
            (is_value && answers.values.size() != batch.size()))
            throw std::invalid_argument("an evaluator's answer has the wrong length");
        for (size_t i = 0; i < batch.size(); ++i)
            deliver(network, batch[i].node, std::span(answers.logits).subspan(i * width, width),
                    is_value ? answers.values[i] : 0,
                    i < answers.scores.size() ? answers.scores[i] : 0);
    }
}

void ThreadedSearch::deliver(Network network, int node, std::span<const float> logits, float value,
                             float score) {
    if (network == Network::kPolicy) {
        std::vector<float> priors;
        for (const Node& child : tree_.children(tree_[node]))
            priors.push_back(logits[child.action]);
        softmax(priors);
        return tree_.set_priors(node, priors);
    }
    if (settings_.joint) tree_.expand_by_logits(node, logits);
    tree_.backup(node, value, Channel::kNetwork, score);
    if (settings_.joint || (!settings_.rollouts && node != Tree::kRoot)) tree_.release(node);
}

}  // namespace keima
