// A ranking service's inner loop: shelves with a shop's rules, re-ranking, a change of stock, and tonight's model.
// usage: ranking_service MODEL TONIGHTS_MODEL    (both trained with the catalog of a shop from `tmlp synth`)
#include <algorithm>
#include <cmath>
#include <iostream>
#include <tmlp.hpp>

namespace {

using Items = std::vector<std::uint64_t>;

constexpr std::size_t shelf_length = 8;

// Rules name attributes, so these are made once, and serve every model that the holder will ever have.
tmlp::Rules shelf_rules() {
    tmlp::Rules rules;
    rules.where("in_stock").value();
    rules.max_per("brand", 2).value();
    rules.boost("price<15", 1.5f).value();
    return rules;
}

// What each serving thread owns. With these, a request allocates nothing in tmlp.
class Worker {
public:
    Worker(const tmlp::Holder &models, const tmlp::Rules &rules) : models_(models), rules_(rules) { hits_.with_integer_ids(); }

    Items for_you(std::uint64_t user) { return shelf(tmlp::Query().user(user).fall_back_on_popular()); }
    Items similar(std::uint64_t item) { return shelf(tmlp::Query().like(item)); }
    Items bought_together(const Items &cart) { return shelf(tmlp::Query().history(cart).fall_back_on_popular()); }

    // Orders another system's candidates for a user, and drops those that the model doesn't know.
    Items rerank(std::uint64_t user, const Items &candidates) {
        std::vector<float> scores(candidates.size());
        models_.get()->score(tmlp::Query().user(user).candidates(candidates), scores, &scratch_).value();
        // The scores are negated, so that sorting puts the best first.
        std::vector<std::pair<float, std::uint64_t>> known;
        for (std::size_t at = 0; at < scores.size(); ++at) {
            if (!std::isnan(scores[at])) known.emplace_back(-scores[at], candidates[at]);
        }
        std::sort(known.begin(), known.end());
        Items items;
        for (const auto &entry : known) items.push_back(entry.second);
        return items;
    }

private:
    Items shelf(tmlp::Query query) {
        const auto model = models_.get();
        model->topn(query.rules(rules_), shelf_length, hits_, &scratch_).value();
        Items items;
        for (const tmlp::Hit hit : hits_) items.push_back(hit.integer_id);
        return items;
    }

    const tmlp::Holder &models_;
    const tmlp::Rules &rules_;
    tmlp::Scratch scratch_;
    tmlp::Hits hits_;
};

// A catalog with only the items and the columns that changed makes the next model in milliseconds. One thread at a time
// should do this, or one change would replace the other.
void mark_sold_out(tmlp::Holder &models, const Items &items) {
    tmlp::Catalog changes = tmlp::Catalog::of(items).value();
    changes.add_numbers("in_stock", std::vector<double>(items.size(), 0.0)).value();
    models.swap(models.get()->add_catalog(changes).value());
}

void show(const char *label, const Items &items) {
    std::cout << label << ':';
    for (const std::uint64_t item : items) std::cout << ' ' << item;
    std::cout << '\n';
}

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 3) {
        std::cerr << "usage: ranking_service MODEL TONIGHTS_MODEL\n";
        return 2;
    }
    tmlp::Holder models(tmlp::Model::load(argv[1]).value());
    const tmlp::Rules rules = shelf_rules();
    Worker worker(models, rules);

    const Items home_page = worker.for_you(7);
    show("user 7", home_page);
    show("a stranger", worker.for_you(999'999));
    show("similar to item 4", worker.similar(4));
    show("bought with items 4 and 5", worker.bought_together({4, 5}));
    show("search results re-ranked", worker.rerank(7, {1, 2, 3, 4, 5, 999'999}));

    mark_sold_out(models, {home_page.at(0)});
    show("user 7 once the first is sold out", worker.for_you(7));

    models.swap(tmlp::Model::load(argv[2]).value());
    show("user 7 tomorrow", worker.for_you(7));
} catch (const std::exception &error) {
    std::cerr << "ranking_service: " << error.what() << '\n';
    return 1;
}
