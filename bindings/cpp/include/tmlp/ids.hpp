// Views of the caller's ids and numbers. Like std::string_view, they must not outlive what they view.
#pragma once

#include <tmlp.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tmlp {

// A view of a vector, an array, a std::span or a braced list.
template <class T>
class Span {
public:
    Span() = default;
    Span(T *data, std::size_t size) : data_(data), size_(size) {}
    template <class Range, class = std::enable_if_t<std::is_convertible_v<decltype(std::data(std::declval<Range &>())), T *>>>
    Span(Range &&range) : Span(std::data(range), std::size(range)) {}
    Span(std::initializer_list<std::remove_const_t<T>> list) : Span(std::data(list), list.size()) {}

    T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }

private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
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

// A view of integer or text ids.
class Ids {
public:
    Ids() = default;
    template <class Range, class = std::enable_if_t<std::is_convertible_v<const Range &, Span<const std::uint64_t>>>>
    Ids(const Range &integers) : raw_{std::data(integers), nullptr, std::size(integers)} {}
    Ids(std::initializer_list<std::uint64_t> integers) : raw_{std::data(integers), nullptr, integers.size()} {}
    Ids(const TextIds &texts) : raw_(texts.raw()) {}
    // Bytes cut by count + 1 offsets, as in an Arrow column.
    Ids(const char *bytes, const std::uint64_t *offsets, std::size_t count) : raw_{bytes, offsets, count} {}

    std::size_t size() const noexcept { return raw_.count; }
    const tmlp_ids *raw() const noexcept { return &raw_; }

private:
    tmlp_ids raw_{};
};

// One integer id, or a view of one text id.
class Id {
public:
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    Id(Integer number) : numbers_{static_cast<std::uint64_t>(number), 0} {}
    template <class Text, std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>, int> = 0>
    Id(const Text &text) : text_(std::string_view(text).data()), numbers_{0, std::string_view(text).size()}, is_text_(true) {}

    // It points into this object.
    tmlp_ids raw() const noexcept { return is_text_ ? tmlp_ids{text_, numbers_, 1} : tmlp_ids{numbers_, nullptr, 1}; }

private:
    const char *text_ = nullptr;
    // An integer id and a spare zero, or the two offsets of a text id.
    std::uint64_t numbers_[2];
    bool is_text_ = false;
};

namespace detail {
inline std::string_view view(tmlp_text text) noexcept { return {text.data, text.size}; }
}  // namespace detail

}  // namespace tmlp
