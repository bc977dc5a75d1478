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
        const std::lock_guard<std::mutex> turn(changing_);
        replace(std::move(model));
    }

    // Updates the current model. Updates and swaps take turns, so none is lost, and requests wait for neither.
    Status update(const Update &changes, const Options &options = {}) {
        const std::lock_guard<std::mutex> turn(changing_);
        Result<Model> updated = get()->update(changes, options);
        if (!updated) return updated.error();
        replace(std::move(updated).value());
        return {};
    }

private:
    void replace(Model model) {
        auto other = std::make_shared<const Model>(std::move(model));
        // Declared after `other`, so that the old model is freed once the lock is released.
        const std::lock_guard<std::mutex> lock(mutex_);
        current_.swap(other);
    }

    std::mutex changing_;
    mutable std::mutex mutex_;
    std::shared_ptr<const Model> current_;
};

}  // namespace tmlp
