// Errors, results and the base of every handle.
#pragma once

#include <tmlp.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace tmlp {

class Error : public std::exception {
public:
    Error(tmlp_status status, std::string message) : status_(status), message_(std::move(message)) {}

    // One of tmlp.h's TMLP_ statuses.
    tmlp_status status() const noexcept { return status_; }
    const char *what() const noexcept override { return message_.c_str(); }

    // Throws this; without exceptions, prints it and aborts.
    [[noreturn]] void raise() const {
#ifdef __cpp_exceptions
        throw *this;
#else
        std::fprintf(stderr, "tmlp: %s\n", what());
        std::abort();
#endif
    }

private:
    tmlp_status status_;
    std::string message_;
};

// A value or an Error. Test it like a bool, or call value() to have the error raised.
template <class T = std::monostate>
class [[nodiscard]] Result {
public:
    Result(T value = T()) : state_(std::move(value)) {}
    Result(Error error) : state_(std::move(error)) {}

    explicit operator bool() const noexcept { return state_.index() == 0; }
    tmlp_status status() const noexcept { return *this ? TMLP_OK : error().status(); }
    // Only if there is no value.
    const Error &error() const noexcept { return *std::get_if<1>(&state_); }

    const T &value() const & { return checked(*this); }
    T &value() & { return checked(*this); }
    T value() && { return std::move(checked(*this)); }
    const T *operator->() const { return &value(); }
    T *operator->() { return &value(); }

private:
    template <class Self>
    static auto &checked(Self &self) {
        if (!self) self.error().raise();
        return *std::get_if<0>(&self.state_);
    }

    std::variant<T, Error> state_;
};

using Status = Result<>;

namespace detail {

// Owns a C handle. It can be moved but not copied; a call on a moved-from one fails with TMLP_INVALID_ARGUMENT.
template <class Raw, void (*release)(Raw *)>
class Handle {
public:
    using raw_type = Raw;
    explicit Handle(Raw *raw = nullptr) noexcept : raw_(raw) {}
    // For calling tmlp.h directly.
    Raw *get() const noexcept { return raw_.get(); }

private:
    struct Release {
        void operator()(Raw *raw) const noexcept { release(raw); }
    };
    std::unique_ptr<Raw, Release> raw_;
};

// Calls a C function, adding its last argument.
template <class Function, class... Arguments>
Status call(Function function, Arguments... arguments) {
    tmlp_error *raw = nullptr;
    const tmlp_status status = function(arguments..., &raw);
    if (status == TMLP_OK) return {};
    const Handle<tmlp_error, tmlp_error_free> owned(raw);
    return Error(status, tmlp_error_message(raw));
}

// Calls a C function that makes a handle, adding its last two arguments.
template <class T, class Function, class... Arguments>
Result<T> create(Function function, Arguments... arguments) {
    typename T::raw_type *raw = nullptr;
    if (Status status = call(function, arguments..., &raw); !status) return status.error();
    return T(raw);
}

// For the C functions that make an empty handle, and can't fail.
template <class Raw>
Raw *fresh(tmlp_status (*function)(Raw **, tmlp_error **)) noexcept {
    Raw *raw = nullptr;
    function(&raw, nullptr);
    return raw;
}

}  // namespace detail
}  // namespace tmlp
