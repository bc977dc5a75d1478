// A ranking service's inner loop: retrieve, filter by stock, re-rank, add new items, swap.
// usage: ranking_service MODEL NEW_ITEMS_TEXT.npy NEW_ITEMS.txt    (a model with integer ids, such as one of `tmlp synth`)
#include <algorithm>
#include <cmath>
#include <iostream>
#include <tmlp.hpp>

namespace {

// Stands in for an inventory system.
bool in_stock(std::uint64_t item) { return item % 3 != 0; }

tmlp::Filter sold_out(const tmlp::Model &model) {
    std::vector<std::uint64_t> items;
    for (std::uint32_t row = 0; row < model.item_count(); ++row) {
        const std::uint64_t item = std::stoull(std::string(model.item_id(row)));
        if (!in_stock(item)) items.push_back(item);
    }
    // A deny set lets later items through, so it needn't be rebuilt when some are added.
    return model.deny(items).value();
}

// What each serving thread owns. With these, a request allocates nothing in tmlp.
class Worker {
public:
    Worker(const tmlp::Holder &models, const tmlp::Filter &stock) : models_(models), stock_(stock) { hits_.with_integer_ids(); }

    std::vector<std::uint64_t> retrieve(std::uint64_t user, const std::vector<std::uint64_t> &session) {
        const auto model = models_.get();
        tmlp::Query query;
        query.user(user).history(session).filter(stock_).fall_back_on_popular();
        model->topn(query, 10, hits_, &scratch_).value();
        std::vector<std::uint64_t> items;
        for (const tmlp::Hit hit : hits_) items.push_back(hit.integer_id);
        return items;
    }

    bool fell_back() const { return hits_.fell_back(); }

    // Orders another system's candidates for a user, and drops those that the model doesn't know.
    std::vector<std::uint64_t> rerank(std::uint64_t user, const std::vector<std::uint64_t> &candidates) {
        std::vector<float> scores(candidates.size());
        models_.get()->score(tmlp::Query().user(user).candidates(candidates), scores, &scratch_).value();
        // The scores are negated, so that sorting puts the best first.
        std::vector<std::pair<float, std::uint64_t>> known;
        for (std::size_t at = 0; at < scores.size(); ++at) {
            if (!std::isnan(scores[at])) known.emplace_back(-scores[at], candidates[at]);
        }
        std::sort(known.begin(), known.end());
        std::vector<std::uint64_t> items;
        for (const auto &entry : known) items.push_back(entry.second);
        return items;
    }

private:
    const tmlp::Holder &models_;
    const tmlp::Filter &stock_;
    tmlp::Scratch scratch_;
    tmlp::Hits hits_;
};

void show(const char *label, const std::vector<std::uint64_t> &items) {
    std::cout << label << ':';
    for (const std::uint64_t item : items) std::cout << ' ' << item;
    std::cout << '\n';
}

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 4) {
        std::cerr << "usage: ranking_service MODEL NEW_ITEMS_TEXT.npy NEW_ITEMS.txt\n";
        return 2;
    }
    tmlp::Holder models(tmlp::Model::load(argv[1]).value());
    const tmlp::Filter stock = sold_out(*models.get());
    Worker worker(models, stock);

    show("user 7", worker.retrieve(7, {}));
    show("user 7 after items 4 and 5", worker.retrieve(7, {4, 5}));
    show("a stranger", worker.retrieve(999'999, {}));
    std::cout << "by popularity: " << std::boolalpha << worker.fell_back() << '\n';
    const std::vector<std::uint64_t> search_results = {1, 2, 3, 4, 5, 1000, 1001};
    show("search results re-ranked", worker.rerank(7, search_results));

    const tmlp::Features text = tmlp::Features::read("text", argv[2], argv[3]).value();
    models.swap(models.get()->add_items({text}).value());
    std::cout << "items after adding: " << models.get()->item_count() << '\n';
    show("search results re-ranked", worker.rerank(7, search_results));
    show("a session on new item 1000", worker.retrieve(999'999, {1000}));
} catch (const tmlp::Error &error) {
    std::cerr << "ranking_service: " << error.what() << '\n';
    return 1;
}
