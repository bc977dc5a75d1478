// The clock of the C++ benchmarks.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

namespace timing {

// Slower than any measurement, to start a minimum from.
constexpr double never = std::numeric_limits<double>::infinity();

template <class Work>
double microseconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const auto elapsed = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::micro>(elapsed).count();
}

// Noise only ever adds time, so the best round is the nearest to the truth.
template <class Work>
double best_microseconds(int rounds, Work work) {
    double best = never;
    for (int round = 0; round < rounds; ++round) {
        best = std::min(best, microseconds(work));
    }
    return best;
}

}  // namespace timing
