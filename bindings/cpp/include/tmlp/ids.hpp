// The caller's ids and numbers. What has a name is viewed, and must outlive the view, as with std::string_view. What is
// temporary is kept alive, so `query.history(TextIds(cart));` is safe.
#pragma once

#include <tmlp.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tmlp {

namespace detail {

template <class Range, class = void>
inline constexpr bool is_std_array = false;
template <class Range>
inline constexpr bool is_std_array<Range, std::void_t<decltype(std::tuple_size<Range>::value)>> = true;

// Whether an argument of this deduced type holds its elements, and dies at the end of the statement.
template <class Range, class Plain = std::remove_cv_t<Range>>
inline constexpr bool is_temporary_owner = !std::is_reference_v<Range> && (is_std_array<Plain> || !std::is_trivially_copyable_v<Plain>);

// The argument itself or, if it is temporary, the same moved into `owner`.
template <class Value>
std::remove_reference_t<Value> &kept_alive(Value &&value, std::shared_ptr<const void> &owner) {
    if constexpr (is_temporary_owner<Value>) {
        const auto kept = std::make_shared<Value>(std::move(value));
        owner = kept;
        return *kept;
    } else {
        return value;
    }
}

}  // namespace detail

// The elements of a vector, an array, a std::span or a braced list.
template <class T>
class Span {
public:
    Span() = default;
    Span(T *data, std::size_t size) : data_(data), size_(size) {}
    template <class Range, class = std::enable_if_t<!std::is_same_v<std::decay_t<Range>, Span> && std::is_convertible_v<decltype(std::data(std::declval<Range &>())), T *>>>
    Span(Range &&range) {
        auto &kept = detail::kept_alive(std::forward<Range>(range), owner_);
        data_ = std::data(kept);
        size_ = std::size(kept);
    }
    Span(std::initializer_list<std::remove_const_t<T>> list) : Span(std::vector<std::remove_const_t<T>>(list)) {}

    T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }

private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
    std::shared_ptr<const void> owner_;
};

// Text ids, packed as the library reads them. This one owns its bytes.
class TextIds {
public:
    TextIds() = default;
    TextIds(std::initializer_list<std::string_view> ids) { append(ids); }
    template <class Range>
    explicit TextIds(const Range &ids) {
        append(ids);
    }

    void push_back(std::string_view id) {
        if (offsets_.empty()) offsets_.push_back(0);
        bytes_.append(id);
        offsets_.push_back(bytes_.size());
    }
    void clear() noexcept {
        bytes_.clear();
        offsets_.clear();
    }
    tmlp_ids raw() const noexcept { return {bytes_.data(), offsets_.data(), offsets_.empty() ? 0 : offsets_.size() - 1}; }

private:
    template <class Range>
    void append(const Range &ids) {
        for (const auto &id : ids) push_back(id);
    }

    std::string bytes_;
    std::vector<std::uint64_t> offsets_;
};

// Integer or text ids.
class Ids {
    template <class Range>
    using Element = decltype(*std::begin(std::declval<Range &>()));

public:
    Ids() = default;
    template <class Range, std::enable_if_t<std::is_convertible_v<decltype(std::data(std::declval<Range &>())), const std::uint64_t *>, int> = 0>
    Ids(Range &&integers) {
        const auto &kept = detail::kept_alive(std::forward<Range>(integers), owner_);
        raw_ = {std::data(kept), nullptr, std::size(kept)};
    }
    template <class Texts, std::enable_if_t<std::is_same_v<std::decay_t<Texts>, TextIds>, int> = 0>
    Ids(Texts &&texts) {
        raw_ = detail::kept_alive(std::forward<Texts>(texts), owner_).raw();
    }
    // Strings are packed into a copy. A TextIds of your own spares each query that.
    template <class Range, std::enable_if_t<std::is_convertible_v<Element<const Range>, std::string_view>, int> = 0>
    Ids(const Range &texts) : Ids(TextIds(texts)) {}
    Ids(std::initializer_list<std::uint64_t> integers) : Ids(std::vector<std::uint64_t>(integers)) {}
    Ids(std::initializer_list<std::string_view> texts) : Ids(TextIds(texts)) {}
    // Bytes cut by count + 1 offsets, as in an Arrow column.
    Ids(const char *bytes, const std::uint64_t *offsets, std::size_t count) : raw_{bytes, offsets, count} {}

    std::size_t size() const noexcept { return raw_.count; }
    const tmlp_ids *raw() const noexcept { return &raw_; }

private:
    tmlp_ids raw_{};
    std::shared_ptr<const void> owner_;
};

// One integer or text id.
class Id {
public:
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    Id(Integer number) : numbers_{static_cast<std::uint64_t>(number), 0} {}
    template <class Text, std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>, int> = 0>
    Id(Text &&text) : is_text_(true) {
        const std::string_view kept = detail::kept_alive(std::forward<Text>(text), owner_);
        text_ = kept.data();
        numbers_[1] = kept.size();
    }

    // It points into this object.
    tmlp_ids raw() const noexcept { return is_text_ ? tmlp_ids{text_, numbers_, 1} : tmlp_ids{numbers_, nullptr, 1}; }

private:
    const char *text_ = nullptr;
    // An integer id and a spare zero, or the two offsets of a text id.
    std::uint64_t numbers_[2] = {};
    bool is_text_ = false;
    std::shared_ptr<const void> owner_;
};

namespace detail {
inline std::string_view view(tmlp_text text) noexcept { return {text.data, text.size}; }
}  // namespace detail

}  // namespace tmlp
