// How much the rounding of single tensors costs at the model's outputs. It is simulated in float, in one compiled
// module that takes the grids as an input, so that each question costs only a run.
#pragma once

#include <unordered_map>

#include "core/quant/samples.h"
#include "core/quant/statistics.h"

namespace ingot::quant {

using Grids = std::vector<std::pair<const Value*, Grid>>;

class Sensitivity {
 public:
  /// `values` are those that may be asked about.
  Sensitivity(const Module& module, const std::vector<const Value*>& values, Samples samples, const Host& host);

  /// The outputs' noise as a share of their signal, if only these values are rounded. The noise of several adds up.
  [[nodiscard]] double noise(const Grids& rounded) const;

 private:
  [[nodiscard]] std::vector<Tensors> run(const Grids& rounded) const;

  std::unordered_map<const Value*, int64_t> rows_;
  Samples samples_;
  Runner run_;
  /// For each output, as from find_shares().
  std::vector<std::vector<bool>> shares_;
  std::vector<Tensors> exact_;
};

}  // namespace ingot::quant
