// Options, progress and cancelling.
#pragma once

#include <functional>
#include <limits>
#include <locale>
#include <sstream>
#include <vector>

#include "error.hpp"

namespace tmlp {

using Progress = tmlp_progress;

// Stops, from any thread, every call whose options hold it.
class Cancel : public detail::Handle<tmlp_cancel, tmlp_cancel_free> {
public:
    Cancel() noexcept : Handle(detail::fresh(tmlp_cancel_new)) {}
    void request() const noexcept { tmlp_cancel_request(get()); }
};

// The keys are those of docs/options.md. A wrong key or value is the error of the call that is given them.
class Options {
public:
    template <class Value>
    Options &set(std::string key, const Value &value) {
        std::ostringstream text;
        text.imbue(std::locale::classic());
        text.precision(std::numeric_limits<double>::digits10);
        text << std::boolalpha << value;
        values_.emplace_back(std::move(key), text.str());
        return *this;
    }

    // The callback runs on the thread that makes the call. If it throws, the call is cancelled and then rethrows.
    Options &on_progress(std::function<void(const Progress &)> callback) {
        callback_ = std::move(callback);
        return *this;
    }

    // `cancel` must outlive the calls.
    Options &cancel_with(const Cancel &cancel) noexcept {
        cancel_ = cancel.get();
        return *this;
    }

    // Runs `work`, which returns a Result, with these options as a C handle.
    template <class Work>
    auto with_raw(Work work) const -> decltype(work(nullptr)) {
        const detail::Handle<tmlp_options, tmlp_options_free> raw(detail::fresh(tmlp_options_new));
        for (const auto &[key, value] : values_) {
            const Status status = detail::call(tmlp_options_set, raw.get(), key.c_str(), value.c_str());
            if (!status) return status.error();
        }
        Listener listener{callback_, nullptr};
        if (callback_) tmlp_options_set_progress(raw.get(), Listener::report, &listener, nullptr);
        if (cancel_) tmlp_options_set_cancel(raw.get(), cancel_, nullptr);
        auto result = work(raw.get());
#ifdef __cpp_exceptions
        if (listener.thrown) std::rethrow_exception(listener.thrown);
#endif
        return result;
    }

private:
    struct Listener {
        const std::function<void(const Progress &)> &callback;
        std::exception_ptr thrown;

        static int32_t report(const Progress *progress, void *context) noexcept {
            Listener &self = *static_cast<Listener *>(context);
#ifdef __cpp_exceptions
            try {
                self.callback(*progress);
            } catch (...) {
                self.thrown = std::current_exception();
            }
#else
            self.callback(*progress);
#endif
            return self.thrown != nullptr;
        }
    };

    std::vector<std::pair<std::string, std::string>> values_;
    std::function<void(const Progress &)> callback_;
    const tmlp_cancel *cancel_ = nullptr;
};

namespace detail {

// For C functions that end in `options, error` and in `options, out, error`.
template <class Function, class... Arguments>
Status call_with(const Options &options, Function function, Arguments... arguments) {
    return options.with_raw([&](const tmlp_options *raw) { return call(function, arguments..., raw); });
}

template <class T, class Function, class... Arguments>
Result<T> create_with(const Options &options, Function function, Arguments... arguments) {
    return options.with_raw([&](const tmlp_options *raw) { return create<T>(function, arguments..., raw); });
}

}  // namespace detail
}  // namespace tmlp
