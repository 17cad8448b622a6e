#include "engine/requests.hpp"

namespace keima {

void Requests::push(Network network, Request request) {
    std::lock_guard lock(mutex_);
    queue(network).push_back(std::move(request));
    pushed_.notify_one();
}

bool Requests::is_full(Network network) {
    std::lock_guard lock(mutex_);
    return queue(network).size() >= room_;
}

void Requests::wait_for_room(Network network) {
    std::unique_lock lock(mutex_);
    taken_.wait(lock, [&] { return abandoned_ || queue(network).size() < room_; });
}

RequestBatch Requests::take(bool wait) {
    std::unique_lock lock(mutex_);
    auto &policies = queue(Network::kPolicy), &values = queue(Network::kValue);
    pushed_.wait(lock, [&] {
        return !wait || abandoned_ || !producers_ || !policies.empty() || !values.empty();
    });
    RequestBatch batch{policies.size() >= values.size() ? Network::kPolicy : Network::kValue, {}};
    auto& from = queue(batch.network);
    for (; !abandoned_ && !from.empty() && batch.requests.size() < batch_; from.pop_front())
        batch.requests.push_back(std::move(from.front()));
    taken_.notify_all();
    return batch;
}

void Requests::producer_done() {
    std::lock_guard lock(mutex_);
    --producers_;
    pushed_.notify_all();
}

void Requests::abandon() {
    std::lock_guard lock(mutex_);
    abandoned_ = true;
    pushed_.notify_all();
    taken_.notify_all();
}

bool Requests::is_abandoned() {
    std::lock_guard lock(mutex_);
    return abandoned_;
}

}  // namespace keima
