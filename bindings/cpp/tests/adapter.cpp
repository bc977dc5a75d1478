// The whole C++ adapter. It is built with and without exceptions, under the sanitizers.
#include <array>
#include <atomic>
#include <cassert>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>
#include <tmlp.hpp>

static_assert(!std::is_copy_constructible_v<tmlp::Model> && std::is_nothrow_move_constructible_v<tmlp::Model>);

namespace {

using tmlp::Query;
using Numbers = std::vector<std::uint64_t>;

// Users and items belong to one of five groups, their id modulo 5, which the features reveal.
constexpr std::uint64_t groups = 5, items = 100, users = 200;

tmlp::Features features_of(const Numbers &ids) {
    std::vector<float> values;
    for (const std::uint64_t id : ids) {
        for (std::uint64_t at = 0; at < 8; ++at) {
            const float noise = 0.1f * std::sin(float(id * 8 + at));
            values.push_back(float(at == id % groups) + noise);
        }
    }
    return tmlp::Features::copy("text", ids, values, 8).value();
}

tmlp::Dataset make_dataset() {
    Numbers who, what, all;
    std::mt19937 random(1);
    for (std::uint64_t at = 0; at < users * 6; ++at) {
        who.push_back(at % users);
        what.push_back(random() % (items / groups) * groups + at % groups);
    }
    for (std::uint64_t item = 0; item < items; ++item) all.push_back(item);
    tmlp::Dataset dataset;
    dataset.add_interactions(who, what).value();
    dataset.add_interactions(tmlp::TextIds{"1", "nobody"}, {6, 7}, {10, 20}, tmlp::Part::test).value();
    dataset.add_features(features_of(all)).value();
    return dataset;
}

Numbers ids_of(const tmlp::Hits &hits) {
    Numbers ids;
    for (const tmlp::Hit hit : hits) ids.push_back(std::stoull(std::string(hit.id)));
    return ids;
}

Numbers top(const tmlp::Model &model, const Query &query, std::size_t n = 5) { return ids_of(model.topn(query, n).value()); }

bool all_in_group(const Numbers &ids, std::uint64_t group) {
    return !ids.empty() && std::all_of(ids.begin(), ids.end(), [&](std::uint64_t id) { return id % groups == group; });
}

tmlp::Model test_training(const tmlp::Dataset &dataset) {
    tmlp::prune(dataset, tmlp::Options().set("keep", 3))->save("graph.tsv").value();
    const tmlp::Graph graph = tmlp::Graph::load("graph.tsv").value();
    assert(graph.edges().size() == 3 * items);
    assert(graph.item_id(0) == "0");

    int epochs = 0;
    tmlp::Options options;
    options.set("epochs", 8).set("lr", 0.02).set("store_users", true).set("meta.team", "search");
    options.on_progress([&](const tmlp::Progress &progress) { epochs += progress.kind == TMLP_PROGRESS_EPOCH; });
    tmlp::train(dataset, graph, options)->save("model").value();
    tmlp::Model model = tmlp::Model::load("model").value();
    assert(epochs == 8);
    assert(model.metadata("team") == "search");
    assert(model.user_count() == users);
    assert(model.describe_as_json().front() == '{');
    assert(model.evaluate(dataset)->unknown_users == 1);

    const tmlp::Cancel cancel;
    cancel.request();
    assert(tmlp::train(dataset, options.cancel_with(cancel)).status() == TMLP_CANCELLED);
    return model;
}

void test_errors(const tmlp::Model &model, const tmlp::Dataset &dataset) {
    const auto wrong = tmlp::train(dataset, tmlp::Options().set("epoch", 1));
    assert(!wrong);
    assert(std::string(wrong.error().what()).find("\"epochs\"") != std::string::npos);
    assert(model.topn(Query().user("007"), 5).status() == TMLP_NOT_FOUND);
    assert(tmlp::Model().topn(Query().user(1), 5).status() == TMLP_INVALID_ARGUMENT);
    assert(tmlp::Features::copy("text", std::nullopt, {1.f, 2.f, 3.f}, 2).status() == TMLP_INVALID_ARGUMENT);
    assert(tmlp::Features::read("text", "absent").status() == TMLP_IO);
    assert(tmlp::Dataset().read_interactions("absent").status() == TMLP_IO);
    assert(tmlp::Dataset().read_neighbors("text", "absent").status() == TMLP_IO);
    assert(tmlp::Dataset().add_neighbors("text", std::nullopt, {0, 1}, 1));
#ifdef __cpp_exceptions
    int caught = 0;
    try {
        tmlp::Model::load("absent").value();
    } catch (const tmlp::Error &error) {
        caught += error.status() == TMLP_IO;
    }
    try {
        (void)tmlp::train(dataset, tmlp::Options().on_progress([](const tmlp::Progress &) { throw std::range_error("mine"); }));
    } catch (const std::range_error &) {
        ++caught;
    }
    assert(caught == 2);
#endif
}

void test_queries(const tmlp::Model &model) {
    const Numbers best = top(model, Query().user(7), 6);
    assert(all_in_group(best, 2));
    assert(top(model, Query().user(std::string("7")), 6) == best);
    assert(all_in_group(top(model, Query().history({3, 8})), 3));
    assert(all_in_group(top(model, Query().like("4")), 4));
    assert(all_in_group(top(model, Query().vector(model.user_vectors(tmlp::Ids{6}).value()[0])), 1));
    const Numbers rest(best.begin() + 1, best.end());
    assert(top(model, Query().user(7).offset(1)) == rest);
    assert(top(model, Query().user(7).exclude({best[0]})) == rest);
    assert(top(model, Query().user(7).candidates(tmlp::TextIds())).empty());
    assert(top(model, Query().user(7).include_seen(), SIZE_MAX).size() == items);

    std::vector<tmlp::Filter> filters;
    filters.push_back(model.allow(best).value());
    for (std::size_t at = 0; at < 5; ++at) filters.push_back(model.deny({best[at], 9999}).value());
    Query filtered = Query().user(7);
    for (const tmlp::Filter &filter : filters) filtered.filter(filter);
    assert(top(model, filtered) == Numbers{best[5]});
    assert(filters[1].unknown_count() == 1);

    tmlp::Hits hits;
    tmlp::Scratch scratch;
    model.topn(Query().user(7).history(tmlp::TextIds{"x"}), 5, hits.with_integer_ids().with_reasons(), &scratch).value();
    assert(hits[0].integer_id == best[0]);
    assert(hits[0].reason % groups == 2);
    assert(hits.unknown_history() == 1);
    assert(model.item_row(best[0]) == hits[0].row);
    float scores[2];
    model.score(Query().user(7).candidates({best[0], 9999}), scores).value();
    assert(scores[0] == hits[0].score);
    assert(std::isnan(scores[1]));

    std::vector<tmlp::Hits> batch;
    const auto statuses = model.topn_batch({Query().user(7), Query().user("x"), Query().user("x").fall_back_on_popular()}, 6, batch).value();
    assert(ids_of(batch[0]) == best);
    assert(statuses[1] == TMLP_NOT_FOUND);
    assert(batch[1].empty());
    assert(batch[2].fell_back());
}

// The sanitizers would see it if any of these dangled.
void test_temporary_arguments(const tmlp::Model &model) {
    const std::vector<std::string> cart{"3", "8"};
    const Numbers expected = top(model, Query().user(7).history({3, 8}).history_amounts({1.0f, 2.0f}).exclude({13}));
    Query queries[4];
    queries[0].history(tmlp::TextIds(cart)).exclude({13});
    queries[1].history(cart).exclude({"13"});
    queries[2].history(Numbers{3, 8}).exclude(std::vector<std::string_view>{"13"});
    queries[3].history(std::array<std::uint64_t, 2>{3, 8}).exclude(std::vector<std::string>{"13"});
    for (Query &query : queries) {
        query.user(std::to_string(7));
        query.history_amounts({1.0f, 2.0f});
        assert(top(model, Query(query)) == expected);
    }
}

void test_updates() {
    tmlp::Holder holder(tmlp::Model::load("model").value());
    const std::uint64_t removed = top(*holder.get(), Query().user(7))[0];
    std::vector<std::thread> threads;
    for (std::uint64_t user = 1000; user < 1004; ++user) {
        threads.emplace_back([&holder, user] {
            tmlp::Dataset events;
            events.add_interactions({user, user}, {3, 8}).value();
            holder.update({&events}).value();
        });
    }
    for (std::thread &thread : threads) thread.join();
    holder.update({nullptr, tmlp::Ids{removed}, tmlp::Ids{0}}).value();

    assert(holder.get()->user_count() == users + 3);
    assert(all_in_group(top(*holder.get(), Query().user(1002)), 3));
    assert(top(*holder.get(), Query().user(7).candidates({removed})).empty());
}

void test_new_items(const tmlp::Model &model) {
    const tmlp::Features features = features_of({503});
    const tmlp::Vectors embedded = model.embed_items({features}).value();
    const tmlp::Model grown = model.add_items({features}).value();
    assert(grown.item_vectors(tmlp::Ids{503})->values == embedded.values);
    assert(all_in_group(top(grown, Query().like(503)), 3));
    const tmlp::Model imported = tmlp::Model::from_vectors(features_of({1, 2, 6})).value();
    assert(top(imported, Query().like(1), 1) == Numbers{6});
}

void test_swapping_under_load(const tmlp::Model &model) {
    const Numbers expected = top(model, Query().user(7));
    tmlp::Holder holder(tmlp::Model::load("model").value());
    std::atomic<bool> done{false};
    std::vector<std::thread> threads;
    for (int at = 0; at < 8; ++at) {
        threads.emplace_back([&] {
            do {
                assert(top(*holder.get(), Query().user(7).exclude({502})) == expected);
            } while (!done);
        });
    }
    const tmlp::Features features = features_of({502});
    for (int round = 0; round < 12; ++round) {
        const bool reloads = round % 3 == 0;
        auto next = reloads ? tmlp::Model::load("model") : holder.get()->add_items({features});
        holder.swap(std::move(next).value());
    }
    done = true;
    for (std::thread &thread : threads) thread.join();
}

// An item's price is its id, and its brand is its id modulo 3.
tmlp::Catalog catalog_of(const Numbers &ids) {
    tmlp::TextIds titles, brands;
    std::vector<double> prices;
    for (const std::uint64_t id : ids) {
        titles.push_back("kind" + std::to_string(id % groups) + " no. " + std::to_string(id));
        brands.push_back("b" + std::to_string(id % 3));
        prices.push_back(static_cast<double>(id));
    }
    tmlp::Catalog catalog = tmlp::Catalog::of(ids).value();
    catalog.add_text("title", titles).value();
    catalog.add_text("brand", brands).value();
    catalog.add_numbers("price", prices).value();
    return catalog;
}

void test_catalogs_and_rules() {
    Numbers all(items);
    std::iota(all.begin(), all.end(), 0);
    tmlp::Dataset dataset = make_dataset();
    dataset.add_catalog(catalog_of(all)).value();
    tmlp::Holder holder(tmlp::train(dataset)->add_catalog(catalog_of({503})).value());
    assert(all_in_group(top(*holder.get(), Query().like(503)), 3));
    assert(holder.get()->item_title(*holder.get()->item_row(503)) == "kind3 no. 503");

    tmlp::Rules rules;
    rules.where("price<7").value();
    rules.max_per("brand", 1).value();
    rules.boost("price=6", 1e12f).value();
    rules.boost_items({4}, 1e3f).value();
    assert(rules.where("price<").status() == TMLP_INVALID_ARGUMENT);
    const tmlp::Filter filter = holder.get()->allow({3, 4, 6, 9}).value();
    const Query query = Query().like(2).rules(rules).filter(filter);
    assert(top(*holder.get(), query) == (Numbers{6, 4}));

    // Both outlive a swap to a model that has other rows.
    holder.swap(tmlp::Model::from_vectors(features_of({60, 9, 6, 4, 3, 2}))->add_catalog(catalog_of({2, 3, 4, 6, 9})).value());
    assert(top(*holder.get(), query) == (Numbers{6, 4}));
    assert(tmlp::Catalog::read("absent").status() == TMLP_IO);
}

// Every user goes from an item to the next, twice buys the first of them, and dislikes item 99.
void test_events() {
    Numbers who, what;
    std::vector<std::int64_t> times;
    std::vector<float> amounts;
    tmlp::TextIds kinds;
    for (std::uint64_t user = 0; user < users; ++user) {
        const std::uint64_t first = user % 50;
        for (const std::uint64_t item : Numbers{first, 99, first, first + 1, first + 2}) {
            who.push_back(user);
            what.push_back(item);
            times.push_back(1700000000 + static_cast<std::int64_t>(times.size()));
            amounts.push_back(1);
            kinds.push_back(item == 99 ? "dislike" : "purchase");
        }
    }
    tmlp::Dataset dataset;
    assert(!dataset.add({who, what, times, {1.0f}}));
    dataset.add({who, what, times, amounts, kinds}).value();
    const tmlp::Model model = tmlp::train(dataset).value();

    assert(!model.item_row(99));
    assert(top(model, Query().user(7).buy_again()).size() == 3);
    const Numbers reversed = top(model, Query().history({30, 10}), 20);
    assert(top(model, Query().history({10, 30}), 20) != reversed);
    assert(top(model, Query().history({10, 30}).history_times({1800000002, 1800000001}), 20) == reversed);
    const Numbers without_30 = top(model, Query().history({10}).exclude({30}));
    assert(top(model, Query().history({10, 30}).history_amounts({1.0f, 0.0f})) == without_30);
    assert(top(model, Query().history({10, 30}).history_kinds(tmlp::TextIds{"purchase", "dislike"})) == without_30);
    assert(!model.topn(Query().history({10, 30}).history_times({1}), 1));
}

}  // namespace

int main() {
    const tmlp::Dataset dataset = make_dataset();
    const tmlp::Model model = test_training(dataset);
    test_errors(model, dataset);
    test_queries(model);
    test_temporary_arguments(model);
    test_updates();
    test_new_items(model);
    test_catalogs_and_rules();
    test_events();
    test_swapping_under_load(model);
}
