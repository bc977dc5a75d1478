// Prints the best seconds of tmlp_prune on one file of features, as JSON.
// usage: prune FEATURES.npy ROUNDS
#include <chrono>
#include <iostream>
#include <tmlp.hpp>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    tmlp::Dataset dataset;
    dataset.add_features(tmlp::Features::read("text", argv[1]).value()).value();
    double best = 1e300;
    for (int round = std::atoi(argv[2]); round > 0; --round) {
        const auto start = std::chrono::steady_clock::now();
        tmlp::prune(dataset).value();
        best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::cout << "{\"seconds\": " << best << "}\n";
}
