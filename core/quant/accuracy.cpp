#include "core/quant/accuracy.h"

#include <algorithm>

namespace ingot::quant {

std::vector<double> signal_to_noise(const Module& reference, const Module& candidate, const Samples& samples,
                                    int64_t limit, const Host& host) {
  const Runner run_reference = host.make_runner(reference);
  const Runner run_candidate = host.make_runner(candidate);
  std::vector<double> signal(reference.output_names.size());
  std::vector<double> noise(signal.size());
  const int64_t count = std::min(samples.count, limit);
  for (int64_t index = 0; index < count; ++index) {
    const std::vector<Tensor> sample = samples.load(index);
    const std::vector<Tensor> expected = run_reference(sample);
    const std::vector<Tensor> found = run_candidate(sample);
    for (size_t k = 0; k < signal.size(); ++k) {
      for (int64_t i = 0; i < expected[k].count(); ++i) {
        const double wanted = expected[k].real(i);
        if (!std::isfinite(wanted)) continue;
        const double error = found[k].real(i) - wanted;
        signal[k] += wanted * wanted;
        noise[k] += std::isnan(error) ? INFINITY : error * error;
      }
    }
    if (host.progress) host.progress("comparing with float", index + 1, count);
  }
  std::ranges::transform(signal, noise, signal.begin(), [](double power, double error) {
    return error == 0 ? INFINITY : 10 * std::log10(power / error);
  });
  return signal;
}

}  // namespace ingot::quant
