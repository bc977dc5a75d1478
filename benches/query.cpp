// Times one model through the C ABI and the C++ adapter, and prints one JSON object of microseconds.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <tmlp.hpp>
#include <vector>

#include "timing.hpp"

namespace {

using timing::best_microseconds;
using timing::microseconds;
using tmlp::Query;
using UserIds = std::vector<std::string_view>;

constexpr const char *usage =
    "usage: query MODEL SIMD [NAME=NEW_ITEMS.npy NEW_ITEMS.txt]\n"
    "       query --import ITEMS.npy USERS.npy MODEL\n";

// These two are the same as in serving.py.
constexpr std::size_t top_n = 20;
constexpr std::size_t query_count = 1024;

// The queries behind a pair of percentiles. The two slowest kinds get fewer.
constexpr std::size_t sample_count = query_count / 2;
constexpr std::size_t long_history_sample_count = 100;
constexpr std::size_t long_answer_sample_count = 200;

// A time is the best of several rounds. A small catalog's rounds are short, so noise counts for more and it gets more.
constexpr int rounds = 3;
constexpr int small_catalog_rounds = 20;
constexpr std::size_t small_catalog_items = 50'000;

// Each of two threads asks for every user this often, so that starting a thread is a small part of the time.
constexpr int passes_per_thread = 3;

void print_field(const std::string &name, double value) {
    std::cout << '"' << name << "\": " << value << ", ";
}

// Calls `ask` with each number below `count`, once to warm up and once for the record, and prints p50 and p99.
template <class Ask>
void print_percentiles(const std::string &name, std::size_t count, Ask ask) {
    std::vector<double> times(count);
    for (int pass = 0; pass < 2; ++pass) {
        for (std::size_t at = 0; at < count; ++at) {
            times[at] = microseconds([&] { ask(at); });
        }
    }
    std::sort(times.begin(), times.end());
    const double p50 = times[count / 2];
    const double p99 = times[count * 99 / 100];
    std::cout << '"' << name << "\": [" << p50 << ", " << p99 << "], ";
}

// Draws lists of a model's items, the same in every run.
class ItemSampler {
public:
    explicit ItemSampler(const tmlp::Model &model) : model_(model) {}

    tmlp::TextIds list(std::size_t length) {
        tmlp::TextIds ids;
        for (const std::uint32_t row : draw_rows(length)) {
            ids.push_back(model_.item_id(row));
        }
        return ids;
    }

    std::vector<tmlp::TextIds> lists(std::size_t count, std::size_t length) {
        std::vector<tmlp::TextIds> drawn;
        while (drawn.size() < count) {
            drawn.push_back(list(length));
        }
        return drawn;
    }

private:
    // Under an eighth of the catalog, independent draws seldom repeat, and they cost far less than shuffling it all.
    std::vector<std::uint32_t> draw_rows(std::size_t length) {
        const std::size_t item_count = model_.item_count();
        if (length * 8 < item_count) {
            std::vector<std::uint32_t> rows(length);
            for (std::uint32_t &row : rows) {
                row = generator_() % item_count;
            }
            return rows;
        }
        std::vector<std::uint32_t> rows(item_count);
        std::iota(rows.begin(), rows.end(), 0);
        std::shuffle(rows.begin(), rows.end(), generator_);
        rows.resize(std::min(length, item_count));
        return rows;
    }

    const tmlp::Model &model_;
    std::mt19937_64 generator_{1};
};

UserIds evenly_spaced_users(const tmlp::Model &model) {
    UserIds users;
    for (std::size_t at = 0; at < query_count; ++at) {
        users.push_back(model.user_id(at * model.user_count() / query_count));
    }
    return users;
}

void ask_through_c(const tmlp::Model &model, const UserIds &users) {
    const tmlp::Scratch scratch;
    std::uint32_t rows[top_n];
    float scores[top_n];
    tmlp_text names[top_n];
    tmlp_result result{};
    result.struct_size = sizeof result;
    result.capacity = top_n;
    result.rows = rows;
    result.scores = scores;
    result.names = names;

    for (const std::string_view id : users) {
        const std::uint64_t offsets[] = {0, id.size()};
        const tmlp_ids user{id.data(), offsets, 1};
        tmlp_query query{};
        query.struct_size = sizeof query;
        query.user = &user;
        query.scratch = scratch.get();
        if (tmlp_topn(model.get(), &query, &result, nullptr) != TMLP_OK) {
            std::abort();
        }
    }
}

void ask_through_cpp(const tmlp::Model &model, const UserIds &users) {
    tmlp::Scratch scratch;
    tmlp::Hits hits;
    for (const std::string_view id : users) {
        model.topn(Query().user(id), top_n, hits, &scratch).value();
    }
}

void ask_on_two_threads(const tmlp::Model &model, const UserIds &users) {
    const auto ask_repeatedly = [&] {
        for (int pass = 0; pass < passes_per_thread; ++pass) {
            ask_through_c(model, users);
        }
    };
    std::thread other(ask_repeatedly);
    ask_repeatedly();
    other.join();
}

// The mean time of a known user's query, for each way of calling the library.
void time_known_users(const tmlp::Model &model, const UserIds &users) {
    std::vector<Query> queries;
    for (const std::string_view id : users) {
        queries.push_back(Query().user(id));
    }
    std::vector<tmlp::Hits> answers;
    const auto ask_in_a_batch = [&] {
        model.topn_batch(queries, top_n, answers, tmlp::Options().set("threads", 1)).value();
    };

    double c = timing::never;
    double cpp = timing::never;
    double batch = timing::never;
    double two_threads = timing::never;
    const int round_count = model.item_count() < small_catalog_items ? small_catalog_rounds : rounds;
    // The ways take turns, so that a noisy moment doesn't favour one.
    for (int round = 0; round < round_count; ++round) {
        c = std::min(c, microseconds([&] { ask_through_c(model, users); }));
        cpp = std::min(cpp, microseconds([&] { ask_through_cpp(model, users); }));
        batch = std::min(batch, microseconds(ask_in_a_batch));
        two_threads = std::min(two_threads, microseconds([&] { ask_on_two_threads(model, users); }));
    }
    print_field("c", c / users.size());
    print_field("cpp", cpp / users.size());
    print_field("batch", batch / users.size());
    print_field("two threads", two_threads / (2 * passes_per_thread * users.size()));
}

struct FilterSize {
    const char *label;
    double share_of_catalog;
};

constexpr FilterSize filter_sizes[] = {{"0.1%", 0.001}, {"2%", 0.02}, {"50%", 0.5}, {"99.9%", 0.999}};

// Percentiles for each kind of query. Building the query is part of the time, as it is for a caller.
void time_each_kind(const tmlp::Model &model, const UserIds &users) {
    constexpr std::size_t session_length = 5;
    constexpr std::size_t candidate_count = 500;
    constexpr std::size_t long_history_length = 5000;
    constexpr std::size_t long_answer_length = 1000;

    ItemSampler sampler(model);
    const auto sessions = sampler.lists(query_count, session_length);
    const auto candidates = sampler.lists(sample_count, candidate_count);
    const auto long_histories = sampler.lists(long_history_sample_count, long_history_length);
    const tmlp::Vectors vectors = model.user_vectors(tmlp::TextIds(users)).value();

    tmlp::Scratch scratch;
    tmlp::Hits hits;
    tmlp::Hits hits_with_reasons;
    hits_with_reasons.with_reasons();
    std::vector<float> scores(candidate_count);
    const auto ask = [&](const Query &query) { model.topn(query, top_n, hits, &scratch).value(); };

    print_percentiles("known user", sample_count, [&](std::size_t at) {
        ask(Query().user(users[at]));
    });
    print_percentiles("with reasons", sample_count, [&](std::size_t at) {
        model.topn(Query().user(users[at]), top_n, hits_with_reasons, &scratch).value();
    });
    print_percentiles("history of 5", sample_count, [&](std::size_t at) {
        ask(Query().history(sessions[at]));
    });
    print_percentiles("user and 5 more", sample_count, [&](std::size_t at) {
        ask(Query().user(users[at]).history(sessions[at]));
    });
    print_percentiles("vector", sample_count, [&](std::size_t at) {
        ask(Query().vector(vectors[at]));
    });
    print_percentiles("similar item", sample_count, [&](std::size_t at) {
        const std::size_t row = at * model.item_count() / sample_count;
        ask(Query().like(model.item_id(row)));
    });
    print_percentiles("fallback", sample_count, [&](std::size_t) {
        ask(Query().user("nobody").fall_back_on_popular());
    });
    for (const FilterSize &size : filter_sizes) {
        const auto allowed_count = static_cast<std::size_t>(size.share_of_catalog * model.item_count());
        const tmlp::Filter filter = model.allow(sampler.list(allowed_count)).value();
        print_percentiles(std::string("filter passing ") + size.label, sample_count, [&](std::size_t at) {
            ask(Query().user(users[at]).filter(filter));
        });
    }
    print_percentiles("500 candidates", sample_count, [&](std::size_t at) {
        ask(Query().user(users[at]).candidates(candidates[at]));
    });
    print_percentiles("history of 5,000", long_history_sample_count, [&](std::size_t at) {
        ask(Query().history(long_histories[at]));
    });
    print_percentiles("N = 1,000", long_answer_sample_count, [&](std::size_t at) {
        model.topn(Query().user(users[at]), long_answer_length, hits, &scratch).value();
    });
    print_percentiles("re-ranking 500", sample_count, [&](std::size_t at) {
        model.score(Query().user(users[at]).candidates(candidates[at]), scores, &scratch).value();
    });
}

void read_whole(const std::string &path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::streamsize size = file.tellg();
    // A vector would zero its bytes first, which is no part of reading.
    const std::unique_ptr<char[]> bytes(new char[size]);
    file.seekg(0);
    if (!file.read(bytes.get(), size)) {
        std::abort();
    }
}

// Loading the model, beside merely reading its file.
void time_loading(const std::string &path) {
    const auto load = [&] { tmlp::Model::load(path, tmlp::Options().set("threads", 1)).value(); };
    print_field("read", best_microseconds(rounds, [&] { read_whole(path); }));
    print_field("load", best_microseconds(rounds, load));
}

// `named_features` is NAME=FILE.
void time_adding(const tmlp::Model &model, const std::string &named_features, const std::string &ids_path) {
    const std::size_t equals = named_features.find('=');
    const std::string modality = named_features.substr(0, equals);
    const std::string features_path = named_features.substr(equals + 1);
    const tmlp::Features features = tmlp::Features::read(modality, features_path, ids_path).value();
    print_field("add", best_microseconds(rounds, [&] { model.add_items({features}).value(); }));
}

void import_vectors(const std::string &items_path, const std::string &users_path, const std::string &model_path) {
    const tmlp::Features items = tmlp::Features::read("items", items_path).value();
    const tmlp::Features users = tmlp::Features::read("users", users_path).value();
    const tmlp::Model model = tmlp::Model::from_vectors(items, &users).value();
    model.save(model_path).value();
}

}  // namespace

int main(int argc, char **argv) {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() == 4 && arguments[0] == "--import") {
        import_vectors(arguments[1], arguments[2], arguments[3]);
        return 0;
    }
    const bool has_new_items = arguments.size() == 4;
    if (arguments.size() != 2 && !has_new_items) {
        std::cerr << usage;
        return 2;
    }
    const std::string &model_path = arguments[0];
    const std::string &simd = arguments[1];

    const tmlp::Model model = tmlp::Model::load(model_path, tmlp::Options().set("simd", simd)).value();
    const UserIds users = evenly_spaced_users(model);
    std::cout << '{';
    time_known_users(model, users);
    // Other instruction sets are compared on known users alone.
    if (simd == "auto") {
        time_each_kind(model, users);
        time_loading(model_path);
    }
    if (has_new_items) {
        time_adding(model, arguments[2], arguments[3]);
    }
    std::cout << "\"items\": " << model.item_count() << "}\n";
}
