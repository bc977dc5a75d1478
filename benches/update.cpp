// Times updates of a model with a stream of events, and queries before and after. It prints one JSON object.
// usage: update MODEL EVENTS    (a line for each event, oldest first: a user, an item and a time, all integers)
#include <fstream>
#include <iostream>
#include <string>
#include <tmlp.hpp>
#include <vector>

#include "timing.hpp"

namespace {

using timing::microseconds;

constexpr std::size_t large_batch = 1000;
constexpr std::size_t large_updates = 50;
constexpr std::size_t small_updates = 10000;
constexpr std::size_t top_n = 20;
constexpr std::size_t query_count = 512;
constexpr int rounds = 5;

struct Stream {
    std::vector<std::uint64_t> users, items;
    std::vector<std::int64_t> times;
};

Stream read_stream(const char *path) {
    Stream stream;
    std::ifstream file(path);
    std::uint64_t user, item;
    std::int64_t time;
    while (file >> user >> item >> time) {
        stream.users.push_back(user);
        stream.items.push_back(item);
        stream.times.push_back(time);
    }
    return stream;
}

tmlp::Model updated(const tmlp::Model &model, const Stream &stream, std::size_t first, std::size_t count) {
    using Numbers = tmlp::Span<const std::uint64_t>;
    tmlp::Dataset events;
    events.add_interactions(Numbers(&stream.users[first], count), Numbers(&stream.items[first], count), {&stream.times[first], count}).value();
    return model.update({&events}).value();
}

// The milliseconds of each of some updates of `model` in a row, sorted. Freeing the model before is part of one.
std::vector<double> time_updates(tmlp::Model &model, const Stream &stream, std::size_t first, std::size_t count, std::size_t batch) {
    std::vector<double> times;
    for (std::size_t at = 0; at < count; ++at) {
        times.push_back(microseconds([&] { model = updated(model, stream, first + at * batch, batch); }) / 1e3);
    }
    std::sort(times.begin(), times.end());
    return times;
}

double resident_megabytes() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmRSS:") {
    }
    double kilobytes = 0;
    status >> kilobytes;
    return kilobytes * 1024 / 1e6;
}

// The mean time of a query for the users of some of the stream's events, who are those that updates have changed.
double query_microseconds(const tmlp::Model &model, const Stream &stream) {
    tmlp::Hits hits;
    const double total = microseconds([&] {
        for (std::size_t at = 0; at < query_count; ++at) {
            const std::uint64_t user = stream.users[at * stream.users.size() / query_count];
            model.topn(tmlp::Query().user(user), top_n, hits).value();
        }
    });
    return total / query_count;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        std::cerr << "usage: update MODEL EVENTS\n";
        return 2;
    }
    const tmlp::Model trained = tmlp::Model::load(argv[1]).value();
    Stream stream = read_stream(argv[2]);
    const std::size_t large_events = large_updates * large_batch;
    const std::size_t small_batch = (stream.users.size() - 2 * large_events) / small_updates;

    const double loaded_megabytes = resident_megabytes();
    tmlp::Model model = trained.update({}).value();
    const auto first = time_updates(model, stream, 0, large_updates, large_batch);
    const auto small = time_updates(model, stream, large_events, small_updates, small_batch);
    const auto last = time_updates(model, stream, large_events + small_updates * small_batch, large_updates, large_batch);
    const double grown_megabytes = resident_megabytes() - loaded_megabytes;

    // Someone whom training didn't know would get the fallback from one model, and a search from the other.
    const auto is_new = [&](std::uint64_t user) { return !trained.user_vectors(tmlp::Ids{user}); };
    stream.users.erase(std::remove_if(stream.users.begin(), stream.users.end(), is_new), stream.users.end());
    double before = timing::never;
    double after = timing::never;
    for (int round = 0; round < rounds; ++round) {
        before = std::min(before, query_microseconds(trained, stream));
        after = std::min(after, query_microseconds(model, stream));
    }

    std::cout << "{\"users\": " << trained.user_count() << ", \"items\": " << trained.item_count() << ", \"events\": " << stream.items.size()
              << ", \"first_ms\": " << first[large_updates / 2] << ", \"last_ms\": " << last[large_updates / 2]
              << ", \"worst_ms\": " << std::max(first.back(), last.back()) << ", \"small_ms\": " << small[small_updates / 2]
              << ", \"query_before_us\": " << before << ", \"query_after_us\": " << after << ", \"grown_mb\": " << grown_megabytes << "}\n";
}
