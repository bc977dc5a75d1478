// Times one model through the C ABI and the C++ adapter, and prints one JSON object of microseconds.
// usage: query MODEL SIMD [NAME=NEW_ITEMS.npy NEW_ITEMS.txt]     query --import ITEMS.npy USERS.npy MODEL
#include <chrono>
#include <cstring>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>
#include <thread>
#include <tmlp.hpp>

namespace {

using tmlp::Query;
constexpr std::size_t top = 20, asked = 1024;
std::mt19937_64 generator(1);

template <class Work>
double microseconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double best_of(int rounds, Work work) {
    double best = 1e300;
    while (rounds--) best = std::min(best, microseconds(work));
    return best;
}

void print(const std::string &name, double value) { std::cout << '"' << name << "\": " << value << ", "; }

// Runs `ask` for each number below `count`, once to warm up and once timed, and prints p50 and p99.
template <class Ask>
void percentiles(const std::string &name, std::size_t count, Ask ask) {
    std::vector<double> times(count);
    for (int pass = 0; pass < 2; ++pass) {
        for (std::size_t at = 0; at < count; ++at) times[at] = microseconds([&] { ask(at); });
    }
    std::sort(times.begin(), times.end());
    std::cout << '"' << name << "\": [" << times[count / 2] << ", " << times[count * 99 / 100] << "], ";
}

tmlp::TextIds random_items(const tmlp::Model &model, std::size_t count) {
    std::vector<std::uint32_t> rows(count * 8 < model.item_count() ? count : model.item_count());
    std::iota(rows.begin(), rows.end(), 0);
    std::shuffle(rows.begin(), rows.end(), generator);
    tmlp::TextIds ids;
    for (std::size_t at = 0; at < count; ++at) ids.push_back(model.item_id(rows.size() == count ? generator() % model.item_count() : rows[at]));
    return ids;
}

void time_known_users(const tmlp::Model &model, const std::vector<std::string_view> &users) {
    const auto through_c = [&] {
        const tmlp::Scratch scratch;
        std::uint32_t rows[top];
        float scores[top];
        tmlp_text names[top];
        tmlp_result result{};
        result.struct_size = sizeof result, result.capacity = top, result.rows = rows, result.scores = scores, result.names = names;
        for (const std::string_view id : users) {
            const std::uint64_t offsets[] = {0, id.size()};
            const tmlp_ids user{id.data(), offsets, 1};
            tmlp_query query{};
            query.struct_size = sizeof query, query.user = &user, query.scratch = scratch.get();
            if (tmlp_topn(model.get(), &query, &result, nullptr) != TMLP_OK) std::abort();
        }
    };
    const auto through_cpp = [&] {
        tmlp::Scratch scratch;
        tmlp::Hits hits;
        for (const std::string_view id : users) model.topn(Query().user(id), top, hits, &scratch).value();
    };
    const auto on_two_threads = [&] {
        const auto thrice = [&] { through_c(), through_c(), through_c(); };
        std::thread other(thrice);
        thrice();
        other.join();
    };
    std::vector<Query> queries;
    for (const std::string_view id : users) queries.push_back(Query().user(id));
    std::vector<tmlp::Hits> answers;
    const auto in_a_batch = [&] { model.topn_batch(queries, top, answers, tmlp::Options().set("threads", 1)).value(); };
    // The ways take turns, so that a noisy moment doesn't favour one.
    double best[] = {1e300, 1e300, 1e300, 1e300};
    for (int round = 0, rounds = model.item_count() < 50'000 ? 20 : 3; round < rounds; ++round) {
        const double times[] = {microseconds(through_c), microseconds(through_cpp), microseconds(in_a_batch), microseconds(on_two_threads) / 6};
        for (int way = 0; way < 4; ++way) best[way] = std::min(best[way], times[way] / users.size());
    }
    print("c", best[0]), print("cpp", best[1]), print("batch", best[2]), print("two threads", best[3]);
}

void time_each_kind(const tmlp::Model &model, const std::vector<std::string_view> &users) {
    tmlp::Scratch scratch;
    tmlp::Hits hits, explained;
    const auto time = [&](const std::string &name, auto query_of, std::size_t n = top, std::size_t count = asked / 2) {
        percentiles(name, count, [&](std::size_t at) { model.topn(query_of(at), n, hits, &scratch).value(); });
    };
    const auto lists = [&](std::size_t count, std::size_t length) {
        std::vector<tmlp::TextIds> all;
        while (all.size() < count) all.push_back(random_items(model, length));
        return all;
    };
    const auto user = [&](std::size_t at) { return Query().user(users[at]); };
    const auto sessions = lists(asked, 5), candidates = lists(asked / 2, 500), long_histories = lists(100, 5000);
    const tmlp::Vectors vectors = model.user_vectors(tmlp::TextIds(users)).value();
    time("known user", user);
    percentiles("with reasons", asked / 2, [&](std::size_t at) { model.topn(user(at), top, explained.with_reasons(), &scratch).value(); });
    time("history of 5", [&](std::size_t at) { return Query().history(sessions[at]); });
    time("user and 5 more", [&](std::size_t at) { return user(at).history(sessions[at]); });
    time("vector", [&](std::size_t at) { return Query().vector(vectors[at]); });
    time("similar item", [&](std::size_t at) { return Query().like(model.item_id(at * model.item_count() / asked * 2)); });
    time("popularity fallback", [&](std::size_t) { return Query().user("nobody").fall_back_on_popular(); });
    for (const auto &[name, share] : {std::pair{"0.1%", 0.001}, {"2%", 0.02}, {"50%", 0.5}, {"99.9%", 0.999}}) {
        const tmlp::Filter filter = model.allow(random_items(model, static_cast<std::size_t>(share * model.item_count()))).value();
        time(std::string("filter passing ") + name, [&](std::size_t at) { return user(at).filter(filter); });
    }
    time("500 candidates", [&](std::size_t at) { return user(at).candidates(candidates[at]); });
    time("history of 5,000", [&](std::size_t at) { return Query().history(long_histories[at]); }, top, long_histories.size());
    time("N = 1,000", user, 1000, 200);
    std::vector<float> scores(500);
    percentiles("re-ranking 500", asked / 2, [&](std::size_t at) { model.score(user(at).candidates(candidates[at]), scores, &scratch).value(); });
}

void read_whole(const char *path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::streamsize size = file.tellg();
    const std::unique_ptr<char[]> bytes(new char[size]);
    if (!file.seekg(0).read(bytes.get(), size)) std::abort();
}

}  // namespace

int main(int argc, char **argv) {
    if (argc == 5 && std::strcmp(argv[1], "--import") == 0) {
        const tmlp::Features users = tmlp::Features::read("users", argv[3]).value();
        tmlp::Model::from_vectors(tmlp::Features::read("items", argv[2]).value(), &users)->save(argv[4]).value();
        return 0;
    }
    if (argc != 3 && argc != 5) return 2;
    const tmlp::Options options = tmlp::Options().set("simd", argv[2]);
    const tmlp::Model model = tmlp::Model::load(argv[1], options).value();
    std::vector<std::string_view> users;
    for (std::size_t at = 0; at < asked; ++at) users.push_back(model.user_id(at * model.user_count() / asked));

    std::cout << '{';
    time_known_users(model, users);
    if (std::strcmp(argv[2], "auto") == 0) {
        time_each_kind(model, users);
        print("read", best_of(3, [&] { read_whole(argv[1]); }));
        print("load", best_of(3, [&] { tmlp::Model::load(argv[1], tmlp::Options().set("threads", 1)).value(); }));
    }
    if (argc == 5) {
        const char *name = std::strtok(argv[3], "=");
        const tmlp::Features features = tmlp::Features::read(name, std::strtok(nullptr, ""), argv[4]).value();
        print("add", best_of(3, [&] { model.add_items({features}).value(); }));
    }
    std::cout << "\"items\": " << model.item_count() << "}\n";
}
