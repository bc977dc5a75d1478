// Times queries with rules beside plain ones, and an update of attributes. It prints one JSON object of microseconds.
// usage: rules MODEL CATALOG CONDITION CONDITION BOOSTED    (the catalog has the columns brand, price and in_stock)
#include <iostream>
#include <numeric>
#include <string>
#include <tmlp.hpp>
#include <vector>

#include "timing.hpp"

namespace {

using timing::microseconds;

constexpr std::size_t top_n = 20;
constexpr std::size_t query_count = 512;
constexpr std::size_t most_per_brand = 2;
constexpr float boost_factor = 2;
constexpr std::size_t updated_items = 1000;
constexpr int rounds = 5;

tmlp::Rules make_rules(const std::vector<std::string> &arguments) {
    tmlp::Rules rules;
    rules.where(arguments[2]).value();
    rules.where(arguments[3]).value();
    rules.max_per("brand", most_per_brand).value();
    rules.boost(arguments[4], boost_factor).value();
    return rules;
}

// New prices and stock for items from all over the catalog.
tmlp::Catalog make_changes(const tmlp::Model &model) {
    tmlp::TextIds items;
    for (std::size_t at = 0; at < updated_items; ++at) {
        items.push_back(model.item_id(at * model.item_count() / updated_items));
    }
    std::vector<double> prices(updated_items);
    std::iota(prices.begin(), prices.end(), 0.125);
    tmlp::Catalog changes = tmlp::Catalog::of(items).value();
    changes.add_numbers("price", prices).value();
    changes.add_numbers("in_stock", std::vector<double>(updated_items, 0.0)).value();
    return changes;
}

}  // namespace

int main(int argc, char **argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() != 5) {
        std::cerr << "usage: rules MODEL CATALOG CONDITION CONDITION BOOSTED\n";
        return 2;
    }
    const tmlp::Catalog catalog = tmlp::Catalog::read(arguments[1]).value();
    const tmlp::Model model = tmlp::Model::load(arguments[0]).value().add_catalog(catalog).value();
    const tmlp::Rules kept_rules = make_rules(arguments);
    const tmlp::Catalog changes = make_changes(model);

    tmlp::Scratch scratch;
    tmlp::Hits hits;
    const auto ask = [&](const tmlp::Query &query) { model.topn(query, top_n, hits, &scratch).value(); };
    const auto for_each_user = [&](auto work) {
        const double total = microseconds([&] {
            for (std::size_t at = 0; at < query_count; ++at) {
                work(tmlp::Query().user(model.user_id(at * model.user_count() / query_count)));
            }
        });
        return total / query_count;
    };
    const auto with_kept_rules = [&](tmlp::Query query) { ask(query.rules(kept_rules)); };
    const auto with_new_rules = [&](tmlp::Query query) {
        const tmlp::Rules rules = make_rules(arguments);
        ask(query.rules(rules));
    };

    double plain = timing::never;
    double kept = timing::never;
    double fresh = timing::never;
    // The ways take turns, so that a noisy moment doesn't favour one.
    for (int round = 0; round < rounds; ++round) {
        plain = std::min(plain, for_each_user(ask));
        kept = std::min(kept, for_each_user(with_kept_rules));
        fresh = std::min(fresh, for_each_user(with_new_rules));
    }
    const double update = timing::best_microseconds(rounds, [&] { model.add_catalog(changes).value(); });
    std::cout << "{\"plain\": " << plain << ", \"kept\": " << kept << ", \"fresh\": " << fresh << ", \"update\": " << update << "}\n";
}
