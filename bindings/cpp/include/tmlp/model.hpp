// Training and using models.
#pragma once

#include <algorithm>

#include "graph.hpp"
#include "query.hpp"

namespace tmlp {

using Evaluation = tmlp_evaluation;
// Write it as {text, image}.
using Modalities = std::vector<std::reference_wrapper<const Features>>;

// Vectors, row by row.
struct Vectors {
    std::vector<float> values;
    std::size_t rows = 0, width = 0;

    Span<const float> operator[](std::size_t row) const noexcept { return {values.data() + row * width, width}; }
};

// What Model::update changes. tmlp_update says what the parts mean.
struct Update {
    const Dataset *dataset = nullptr;
    std::optional<Ids> remove_items{};
    std::optional<Ids> remove_users{};
};

// Immutable: any number of threads may use one at once.
class Model : public detail::Handle<tmlp_model, tmlp_model_free> {
public:
    using Handle::Handle;

    static Result<Model> load(const std::string &path, const Options &options = {}) {
        return detail::create_with<Model>(options, tmlp_model_load, path.c_str());
    }
    // Serves vectors that were trained elsewhere. `seen` gives the users' histories.
    static Result<Model> from_vectors(const Features &items, const Features *users = nullptr, const Dataset *seen = nullptr, const Options &options = {}) {
        const tmlp_features *raw_users = users ? users->get() : nullptr;
        const tmlp_dataset *raw_seen = seen ? seen->get() : nullptr;
        return detail::create_with<Model>(options, tmlp_model_from_vectors, items.get(), raw_users, raw_seen);
    }
    Status save(const std::string &path, const Options &options = {}) const {
        return detail::call_with(options, tmlp_model_save, get(), path.c_str());
    }

    // Fills `hits` with the best `n` eligible items.
    Status topn(const Query &query, std::size_t n, Hits &hits, Scratch *scratch = nullptr) const {
        Query::Raw raw;
        query.lower(raw, scratch ? scratch->get() : nullptr);
        return detail::call(tmlp_topn, get(), &raw.query, hits.make_room(std::min(n, item_count())));
    }
    Result<Hits> topn(const Query &query, std::size_t n) const {
        Hits hits;
        if (Status status = topn(query, n, hits); !status) return status.error();
        return hits;
    }

    // Answers all the queries on many threads, into as many `hits`, and returns each one's status.
    Result<std::vector<tmlp_status>> topn_batch(Span<const Query> queries, std::size_t n, std::vector<Hits> &hits, const Options &options = {}) const {
        std::vector<Query::Raw> lowered(queries.size());
        std::vector<const tmlp_query *> asked;
        std::vector<tmlp_result *> results;
        std::vector<tmlp_status> statuses(queries.size());
        hits.resize(queries.size());
        for (std::size_t at = 0; at < queries.size(); ++at) {
            queries.data()[at].lower(lowered[at], nullptr);
            asked.push_back(&lowered[at].query);
            results.push_back(hits[at].make_room(std::min(n, item_count())));
        }
        const Status status = detail::call_with(options, tmlp_topn_batch, get(), asked.data(), results.data(), statuses.data(), asked.size());
        if (!status) return status.error();
        return statuses;
    }

    // Re-ranks: writes the score of each of the query's candidates, and NaN for an unknown or removed one.
    Status score(const Query &query, Span<float> scores, Scratch *scratch = nullptr) const {
        Query::Raw raw;
        query.lower(raw, scratch ? scratch->get() : nullptr);
        tmlp_result result{};
        result.struct_size = sizeof result;
        result.capacity = scores.size();
        result.scores = scores.data();
        return detail::call(tmlp_score, get(), &raw.query, &result);
    }

    Result<Filter> allow(Ids items) const { return detail::create<Filter>(tmlp_filter_new, get(), TMLP_ALLOW, items.raw()); }
    Result<Filter> deny(Ids items) const { return detail::create<Filter>(tmlp_filter_new, get(), TMLP_DENY, items.raw()); }

    // A new model that knows of these events, items and removals. It shares its storage with this one.
    Result<Model> update(const Update &changes, const Options &options = {}) const {
        tmlp_update raw{};
        raw.struct_size = sizeof raw;
        raw.dataset = changes.dataset ? changes.dataset->get() : nullptr;
        raw.remove_items = detail::or_null(changes.remove_items);
        raw.remove_users = detail::or_null(changes.remove_users);
        return detail::create_with<Model>(options, tmlp_model_update, get(), &raw);
    }

    // A new model with these items too, which shares its storage with this one.
    Result<Model> add_items(const Modalities &features, const Options &options = {}) const {
        const auto handles = raw_handles(features);
        return detail::create_with<Model>(options, tmlp_model_add_items, get(), handles.data(), handles.size());
    }

    // A new model with the catalog's new items, and its values for the known ones. It shares its storage with this one.
    Result<Model> add_catalog(const Catalog &catalog, const Modalities &features = {}, const Options &options = {}) const {
        const auto handles = raw_handles(features);
        return detail::create_with<Model>(options, tmlp_model_add_catalog, get(), catalog.get(), handles.data(), handles.size());
    }

    Result<Vectors> embed_items(const Modalities &features, const Options &options = {}) const {
        const auto handles = raw_handles(features);
        return options.with_raw([&](const tmlp_options *raw) -> Result<Vectors> {
            Vectors shape;
            const Status status = detail::call(tmlp_embed_shape, get(), handles.data(), handles.size(), raw, &shape.rows, &shape.width);
            if (!status) return status.error();
            return vectors(shape.rows, shape.width, tmlp_embed_items, handles.data(), handles.size(), raw);
        });
    }

    // The served vectors of the given ids, or of all by row.
    Result<Vectors> item_vectors(std::optional<Ids> items = std::nullopt) const {
        return vectors(items ? items->size() : item_count(), width(), tmlp_model_item_vectors, detail::or_null(items));
    }
    Result<Vectors> user_vectors(std::optional<Ids> users = std::nullopt) const {
        return vectors(users ? users->size() : user_count(), width(), tmlp_model_user_vectors, detail::or_null(users));
    }

    // Evaluates the model on the dataset's test part.
    Result<Evaluation> evaluate(const Dataset &dataset, const Options &options = {}) const {
        return options.with_raw([&](const tmlp_options *raw) -> Result<Evaluation> {
            Evaluation figures{};
            figures.struct_size = sizeof figures;
            const Status status = detail::call(tmlp_evaluate, get(), dataset.get(), raw, &figures);
            if (!status) return status.error();
            return figures;
        });
    }

    std::size_t width() const noexcept { return tmlp_model_width(get()); }
    std::size_t item_count() const noexcept { return tmlp_model_item_count(get()); }
    std::size_t user_count() const noexcept { return tmlp_model_user_count(get()); }
    // These views last as long as the model, and are empty if there is no such thing.
    std::string_view item_id(std::uint32_t row) const noexcept { return detail::view(tmlp_model_item_id(get(), row)); }
    std::string_view item_title(std::uint32_t row) const noexcept { return detail::view(tmlp_model_item_title(get(), row)); }
    std::string_view user_id(std::uint32_t row) const noexcept { return detail::view(tmlp_model_user_id(get(), row)); }
    std::string_view metadata(const std::string &name) const noexcept { return detail::view(tmlp_model_metadata(get(), name.c_str())); }
    std::string_view describe_as_json() const noexcept { return detail::view(tmlp_model_describe(get())); }

    std::optional<std::uint32_t> item_row(Id item) const noexcept {
        const tmlp_ids ids = item.raw();
        std::uint32_t row = TMLP_NO_ROW;
        tmlp_model_item_rows(get(), &ids, &row, 1, nullptr);
        return row == TMLP_NO_ROW ? std::nullopt : std::optional(row);
    }

private:
    static std::vector<const tmlp_features *> raw_handles(const Modalities &features) {
        std::vector<const tmlp_features *> handles;
        for (const Features &modality : features) handles.push_back(modality.get());
        return handles;
    }

    template <class Function, class... Arguments>
    Result<Vectors> vectors(std::size_t rows, std::size_t columns, Function function, Arguments... arguments) const {
        Vectors found{std::vector<float>(rows * columns), rows, columns};
        const Status status = detail::call(function, get(), arguments..., found.values.data(), found.values.size());
        if (!status) return status.error();
        return found;
    }
};

inline Result<Model> train(const Dataset &dataset, const Graph &graph, const Options &options = {}) {
    return detail::create_with<Model>(options, tmlp_train, dataset.get(), graph.get());
}

// Prunes the graph too.
inline Result<Model> train(const Dataset &dataset, const Options &options = {}) { return train(dataset, Graph(), options); }

}  // namespace tmlp
