// Arg-max: the offset at which a pattern correlates best with a signal.
#include "../common.h"
#include <vector>

constexpr int SAMPLES = 100000, PATTERN = 256, SEARCHES = 20;

struct Match {
  float score = 0;
  size_t offset = 0;
};

#ifdef _OPENMP
static Match better(Match a, Match b) {
  return a.score > b.score || (a.score == b.score && a.offset < b.offset) ? a : b;
}
#pragma omp declare reduction(best:Match : omp_out = better(omp_out, omp_in))
#endif

NOINLINE Match best_match(const std::vector<float> &signal, const std::vector<float> &pattern) {
  Match best;
#ifdef _OPENMP
#pragma omp parallel for reduction(best : best)
#endif
  for (size_t offset = 0; offset < signal.size() - pattern.size(); offset++) {
    float product = 0, energy = 0;
    for (size_t i = 0; i < pattern.size(); i++) {
      product += signal[offset + i] * pattern[i];
      energy += signal[offset + i] * signal[offset + i];
    }
    float score = product * product / energy;
    if (score > best.score)
      best = {score, offset};
  }
  return best;
}

static std::vector<float> noise(size_t count) {
  std::vector<float> samples(count);
  for (float &sample : samples)
    sample = static_cast<float>(random_unit() - 0.5);
  return samples;
}

int main() {
  std::vector<float> signal = noise(SAMPLES);
  for (int search = 0; search < SEARCHES; search++) {
    Match match = best_match(signal, noise(PATTERN));
    printf("%zu %a\n", match.offset, match.score);
  }
}
