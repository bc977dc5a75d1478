// Prints the best seconds of tmlp_prune on one file of features, with exact neighbours, as JSON.
#include <cstdlib>
#include <iostream>
#include <tmlp.hpp>

#include "timing.hpp"

int main(int argc, char **argv) {
    if (argc != 3) {
        std::cerr << "usage: prune FEATURES.npy ROUNDS\n";
        return 2;
    }
    const char *features_path = argv[1];
    const int rounds = std::atoi(argv[2]);

    tmlp::Dataset dataset;
    dataset.add_features(tmlp::Features::read("text", features_path).value()).value();
    tmlp::Options exact;
    exact.set("neighbor_recall", "1");
    const double microseconds = timing::best_microseconds(rounds, [&] { tmlp::prune(dataset, exact).value(); });
    std::cout << "{\"seconds\": " << microseconds / 1e6 << "}\n";
}
