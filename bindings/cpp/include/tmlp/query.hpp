// Queries and their answers.
#pragma once

#include "error.hpp"
#include "ids.hpp"
#include "rules.hpp"

namespace tmlp {

// A reusable set of items, from Model::allow or Model::deny. It serves any model.
class Filter : public detail::Handle<tmlp_filter, tmlp_filter_free> {
public:
    using Handle::Handle;
    std::size_t unknown_count() const noexcept { return tmlp_filter_unknown_count(get()); }
};

// Set a user, a history, both, an item to be like, or a vector; the rest is optional. ids.hpp says which arguments must outlive it.
class Query {
public:
    Query &user(Id id) noexcept {
        user_ = std::move(id);
        return *this;
    }
    // Oldest first. Repeats count.
    Query &history(Ids items) noexcept {
        history_ = std::move(items);
        return *this;
    }
    // These three give a value for each item of the history, as in Interactions.
    Query &history_times(Span<const std::int64_t> times) noexcept {
        history_times_ = times;
        return *this;
    }
    Query &history_amounts(Span<const float> amounts) noexcept {
        history_amounts_ = amounts;
        return *this;
    }
    Query &history_kinds(Ids kinds) noexcept {
        history_kinds_ = kinds;
        return *this;
    }
    Query &like(Id item) noexcept {
        like_ = item;
        return *this;
    }
    Query &vector(Span<const float> values) noexcept {
        vector_ = values;
        return *this;
    }
    Query &exclude(Ids items) noexcept {
        exclude_ = items;
        return *this;
    }
    Query &candidates(Ids items) noexcept {
        candidates_ = items;
        return *this;
    }
    Query &offset(std::size_t skipped) noexcept {
        offset_ = skipped;
        return *this;
    }
    Query &include_seen() noexcept {
        flags_ |= TMLP_INCLUDE_SEEN;
        return *this;
    }
    // Only the items that the user has chosen before.
    Query &buy_again() noexcept {
        flags_ |= TMLP_BUY_AGAIN;
        return *this;
    }
    // In a model that knows times, popular means trending.
    Query &fall_back_on_popular() noexcept {
        flags_ |= TMLP_FALLBACK;
        return *this;
    }
    Query &rules(const Rules &set) noexcept {
        rules_ = set.get();
        return *this;
    }
    // A query only views its rules, so they must outlive it.
    Query &rules(const Rules &&) = delete;
    // An item must pass every filter added.
    Query &filter(const Filter &set) {
        if (filter_count_ == std::size(few_filters_)) {
            many_filters_.assign(std::begin(few_filters_), std::end(few_filters_));
        }
        if (filter_count_ < std::size(few_filters_)) {
            few_filters_[filter_count_] = set.get();
        } else {
            many_filters_.push_back(set.get());
        }
        ++filter_count_;
        return *this;
    }

    // The C form, which points into itself and into the query.
    struct Raw {
        tmlp_ids user, like;
        tmlp_query query;
    };

    void lower(Raw &raw, tmlp_scratch *scratch) const noexcept {
        const auto list = [](const std::optional<Ids> &ids) { return ids ? ids->raw() : nullptr; };
        raw.query = {};
        raw.query.struct_size = sizeof raw.query;
        if (user_) {
            raw.user = user_->raw();
            raw.query.user = &raw.user;
        }
        if (like_) {
            raw.like = like_->raw();
            raw.query.like = &raw.like;
        }
        raw.query.history = list(history_);
        raw.query.history_times = history_times_.data();
        raw.query.history_time_count = history_times_.size();
        raw.query.history_amounts = history_amounts_.data();
        raw.query.history_amount_count = history_amounts_.size();
        raw.query.history_kinds = list(history_kinds_);
        raw.query.exclude = list(exclude_);
        raw.query.candidates = list(candidates_);
        raw.query.scratch = scratch;
        raw.query.vector = vector_.data();
        raw.query.vector_width = vector_.size();
        raw.query.filters = many_filters_.empty() ? few_filters_ : many_filters_.data();
        raw.query.filter_count = filter_count_;
        raw.query.rules = rules_;
        raw.query.offset = offset_;
        raw.query.flags = flags_;
    }

private:
    std::optional<Id> user_, like_;
    std::optional<Ids> history_, history_kinds_, exclude_, candidates_;
    Span<const std::int64_t> history_times_;
    Span<const float> history_amounts_, vector_;
    // The usual few filters need no allocation.
    const tmlp_filter *few_filters_[4] = {};
    std::vector<const tmlp_filter *> many_filters_;
    std::size_t filter_count_ = 0;
    const tmlp_rules *rules_ = nullptr;
    std::size_t offset_ = 0;
    std::uint64_t flags_ = 0;
};

// The working memory of one thread's queries.
class Scratch : public detail::Handle<tmlp_scratch, tmlp_scratch_free> {
public:
    Scratch() noexcept : Handle(detail::fresh(tmlp_scratch_new)) {}
};

struct Hit {
    // It lasts as long as the model.
    std::string_view id;
    float score;
    std::uint32_t row;
    // Only with Hits::with_integer_ids.
    std::uint64_t integer_id;
    // The row of the history item behind the hit; only with Hits::with_reasons, and TMLP_NO_ROW otherwise.
    std::uint32_t reason;
};

// A query's hits, best first. Reuse one, and queries allocate nothing.
class Hits {
public:
    Hits &with_integer_ids() noexcept {
        wants_integers_ = true;
        return *this;
    }
    Hits &with_reasons() noexcept {
        wants_reasons_ = true;
        return *this;
    }

    std::size_t size() const noexcept { return raw_.count; }
    bool empty() const noexcept { return size() == 0; }
    Hit operator[](std::size_t at) const noexcept {
        const std::uint64_t integer_id = at < integers_.size() ? integers_[at] : 0;
        const std::uint32_t reason = at < reasons_.size() ? reasons_[at] : std::uint32_t{TMLP_NO_ROW};
        return {detail::view(names_[at]), scores_[at], rows_[at], integer_id, reason};
    }

    // Whether these are the trending items, because nothing in the query was known.
    bool fell_back() const noexcept { return raw_.fallback != 0; }
    bool unknown_user() const noexcept { return raw_.unknown_user != 0; }
    std::size_t unknown_history() const noexcept { return raw_.unknown_history; }
    std::size_t unknown_excluded() const noexcept { return raw_.unknown_excluded; }
    std::size_t unknown_candidates() const noexcept { return raw_.unknown_candidates; }

    struct iterator {
        using iterator_category = std::input_iterator_tag;
        using value_type = Hit;
        using difference_type = std::ptrdiff_t;
        using pointer = void;
        using reference = Hit;

        const Hits *hits;
        std::size_t at;

        Hit operator*() const noexcept { return (*hits)[at]; }
        iterator &operator++() noexcept {
            ++at;
            return *this;
        }
        iterator operator++(int) noexcept { return {hits, at++}; }
        bool operator==(const iterator &other) const noexcept { return at == other.at; }
        bool operator!=(const iterator &other) const noexcept { return at != other.at; }
    };
    iterator begin() const noexcept { return {this, 0}; }
    iterator end() const noexcept { return {this, size()}; }

private:
    friend class Model;

    tmlp_result *make_room(std::size_t n) {
        raw_ = {};
        raw_.struct_size = sizeof raw_;
        raw_.capacity = n;
        const auto column = [n](auto &values) {
            values.resize(n);
            return values.data();
        };
        raw_.rows = column(rows_);
        raw_.scores = column(scores_);
        raw_.names = column(names_);
        if (wants_integers_) raw_.ids = column(integers_);
        if (wants_reasons_) raw_.reasons = column(reasons_);
        return &raw_;
    }

    tmlp_result raw_{};
    std::vector<std::uint32_t> rows_, reasons_;
    std::vector<float> scores_;
    std::vector<tmlp_text> names_;
    std::vector<std::uint64_t> integers_;
    bool wants_integers_ = false, wants_reasons_ = false;
};

}  // namespace tmlp
