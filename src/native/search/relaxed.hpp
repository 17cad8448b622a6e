// A number that threads share without a lock. It orders no other memory, and it can be copied.
#pragma once

#include <atomic>

namespace keima {

template <typename T>
class Relaxed {
public:
    Relaxed(T value = {}) : value_(value) {}
    Relaxed(const Relaxed& other) : value_(T(other)) {}
    Relaxed& operator=(const Relaxed& other) {
        value_.store(other, std::memory_order_relaxed);
        return *this;
    }

    operator T() const { return value_.load(std::memory_order_relaxed); }

    // Returns the old value. Apple's library has no fetch_add for floats.
    T add(T amount) {
        T old = *this;
        while (!value_.compare_exchange_weak(old, T(old + amount), std::memory_order_relaxed)) {
        }
        return old;
    }

    // For the one number that tells other threads of what was written before it.
    void publish(T value) { value_.store(value, std::memory_order_release); }
    T acquire() const { return value_.load(std::memory_order_acquire); }

private:
    std::atomic<T> value_;
};

}  // namespace keima
