// Swapping models under load.
#pragma once

#include <mutex>

#include "model.hpp"

namespace tmlp {

// The current model of a service. Each request takes it once and keeps it to the end; a replaced model is freed when its
// last request ends. Filters and Rules serve whichever model is current.
class Holder {
public:
    explicit Holder(Model model) { swap(std::move(model)); }

    std::shared_ptr<const Model> get() const {
        const std::lock_guard<std::mutex> lock(mutex_);
        return current_;
    }

    void swap(Model model) {
        auto other = std::make_shared<const Model>(std::move(model));
        // Declared after `other`, so that the old model is freed once the lock is released.
        const std::lock_guard<std::mutex> lock(mutex_);
        current_.swap(other);
    }

private:
    mutable std::mutex mutex_;
    std::shared_ptr<const Model> current_;
};

}  // namespace tmlp
