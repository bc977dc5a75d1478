// What training reads.
#pragma once

#include "catalog.hpp"
#include "ids.hpp"
#include "options.hpp"

namespace tmlp {

enum class Part : int32_t { train = TMLP_TRAIN, valid = TMLP_VALID, test = TMLP_TEST };

namespace detail {

inline const char *or_null(const std::string &path) noexcept { return path.empty() ? nullptr : path.c_str(); }
inline const tmlp_ids *or_null(const std::optional<Ids> &ids) noexcept { return ids ? ids->raw() : nullptr; }

inline Result<std::size_t> rows_of(std::size_t numbers, std::size_t width) {
    if (width > 0 && numbers % width == 0) return numbers / width;
    return Error(TMLP_INVALID_ARGUMENT, std::to_string(numbers) + " numbers are not rows of " + std::to_string(width));
}

}  // namespace detail

// A named matrix with a row for each item. Without ids, an item's id is its row number.
class Features : public detail::Handle<tmlp_features, tmlp_features_free> {
public:
    using Handle::Handle;

    static Result<Features> copy(const std::string &name, std::optional<Ids> ids, Span<const float> values, std::size_t width) {
        const auto rows = detail::rows_of(values.size(), width);
        if (!rows) return rows.error();
        return detail::create<Features>(tmlp_features_new, name.c_str(), detail::or_null(ids), values.data(), TMLP_F32, rows.value(), width);
    }

    // From .npy, safetensors or Parquet. `items_path` lists each row's id.
    static Result<Features> read(const std::string &name, const std::string &path, const std::string &items_path = {}, const Options &options = {}) {
        return detail::create_with<Features>(options, tmlp_features_read, name.c_str(), path.c_str(), detail::or_null(items_path));
    }
};

// Views of events in columns: users[i] chose items[i]. The other columns are empty, or have a value for each event.
// tmlp_interactions says what they mean.
struct Interactions {
    Ids users;
    Ids items;
    Span<const std::int64_t> times{};
    Span<const float> amounts{};
    Ids kinds{};
};

class Dataset : public detail::Handle<tmlp_dataset, tmlp_dataset_free> {
public:
    Dataset() noexcept : Handle(detail::fresh(tmlp_dataset_new)) {}

    Status add(const Interactions &events, Part part = Part::train) {
        const auto fits = [&](std::size_t size) { return size == 0 || size == events.users.size(); };
        if (!fits(events.times.size())) return Error(TMLP_INVALID_ARGUMENT, "there must be one time for each interaction, or none");
        if (!fits(events.amounts.size())) return Error(TMLP_INVALID_ARGUMENT, "there must be one amount for each interaction, or none");
        tmlp_interactions raw{};
        raw.struct_size = sizeof raw;
        raw.users = events.users.raw();
        raw.items = events.items.raw();
        if (events.times.size() != 0) raw.times = events.times.data();
        if (events.amounts.size() != 0) raw.amounts = events.amounts.data();
        if (events.kinds.size() != 0) raw.kinds = events.kinds.raw();
        return detail::call(tmlp_dataset_add, get(), static_cast<int32_t>(part), &raw);
    }

    Status add_interactions(Ids users, Ids items, Span<const std::int64_t> times = {}, Part part = Part::train) {
        return add({users, items, times}, part);
    }

    Status read_interactions(const std::string &path, Part part = Part::train, const Options &options = {}) {
        return detail::call_with(options, tmlp_dataset_read_interactions, get(), static_cast<int32_t>(part), path.c_str());
    }

    Status add_catalog(const Catalog &catalog) { return detail::call(tmlp_dataset_add_catalog, get(), catalog.get()); }

    Status add_features(const Features &features) { return detail::call(tmlp_dataset_add_features, get(), features.get()); }

    // `width` row numbers for each item, instead of a search of its features.
    Status add_neighbors(const std::string &name, std::optional<Ids> ids, Span<const std::int64_t> neighbors, std::size_t width) {
        const auto rows = detail::rows_of(neighbors.size(), width);
        if (!rows) return rows.error();
        return detail::call(tmlp_dataset_add_neighbors, get(), name.c_str(), detail::or_null(ids), neighbors.data(), rows.value(), width);
    }

    Status read_neighbors(const std::string &name, const std::string &path, const std::string &items_path = {}, const Options &options = {}) {
        return detail::call_with(options, tmlp_dataset_read_neighbors, get(), name.c_str(), path.c_str(), detail::or_null(items_path));
    }
};

}  // namespace tmlp
