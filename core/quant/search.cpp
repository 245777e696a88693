#include "core/quant/search.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/error.h"
#include "core/ops/ops.h"
#include "core/quant/accuracy.h"
#include "core/quant/sensitivity.h"
#include "core/quant/streams.h"
#include "core/quant/work.h"

namespace ingot::quant {
namespace {

/// How far above the bar the search aims, in dB. Confidences and sequences are cut at a threshold or read letter by
/// letter, so they need more than other numbers. A class is also right or wrong, which agreement shows better.
constexpr double kClassMargin = 5, kNumberMargin = 10, kConfidenceMargin = 15;
/// Tensors whose noise together leaves a ratio this far above the bar are never widened.
constexpr double kUnnoticedMargin = 22;
/// Where the aim is out of reach, it settles for this many dB less than the best.
constexpr double kNearBest = 1;
/// Another range must leave at most this share of a tensor's noise.
constexpr double kBetterRange = 0.8;
/// Tensors that make less than this share of the noise keep their ranges.
constexpr double kNotableShare = 0.002;

/// The multiplications that one measurement of a candidate may take, and all simulations together. They decide how
/// many samples are used; a limit on time would give other results on other machines.
constexpr double kMeasurementWork = 1e11, kSimulationWork = 1.5e12;
/// What a run and each element of a tensor cost, in multiplications.
constexpr double kRunWork = 4e6, kElementWork = 32;
constexpr int64_t kLeastSamples = 8, kMostSamples = 128, kMostFrames = 4096;

double work_of(const Graph& graph) {
  double work = kRunWork;
  for (const auto& node : graph.nodes) {
    if (!node->inputs.empty() && !node->outputs.empty())
      work += multiplications(*node) + kElementWork * elements_of(node->type());
  }
  return work;
}

/// What 16 bits add for each value, in multiplications: its readers take twice as long, and it has twice the bytes.
std::unordered_map<const Value*, double> widening_costs(const Graph& graph) {
  // An NPU uses only a few of its multipliers for a depthwise filter.
  constexpr double kDepthwiseFactor = 8;
  std::unordered_map<const Value*, double> costs;
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (node.outputs.size() != 1) continue;
    const bool passes_on = node.op->kind == OpKind::movement || node.is(op::max_pool);
    const bool is_depthwise = node.is(op::conv) && node.input_type(1).shape[3] == 1;
    const double own = passes_on ? costs[node.output()] : multiplications(node) * (is_depthwise ? kDepthwiseFactor : 1);
    for (const Value* input : node.inputs) costs[input] += own + kElementWork * elements_of(input->type);
  }
  return costs;
}

/// By how many dB an output misses its aim; negative if it is above it.
double shortfall(const Accuracy& output, double bar) {
  const bool is_confidence =
      output.kind == Accuracy::Kind::numbers ? std::isfinite(output.share_snr) : output.agreement.has_sequences;
  const bool is_class = !is_confidence && output.agreement.choices > 0;
  const double margin = is_confidence ? kConfidenceMargin : is_class ? kClassMargin : kNumberMargin;
  const double of_noise = output.kind == Accuracy::Kind::labels ? -INFINITY : bar + margin - output.snr();
  const double least = output.least_agreement(bar + kNumberMargin);
  if (!output.agreement.is_below(least)) return of_noise;
  return std::max(of_noise, 10 * std::log10((1 - output.agreement.share()) / (1 - least)));
}

/// The tensors that one name reaches.
struct Site {
  std::string name;
  Grids grids = {};
  double noise = 0, cost = 0;
  std::optional<RangeMethod> method = {};
};
using Sites = std::vector<Site>;

class Search {
 public:
  Search(const Module& module, const Samples& samples, const Host& host, const Options& options,
         const SearchRequest& request)
      : module_(module),
        host_(host),
        options_(options),
        request_(request),
        work_(work_of(*module.program)),
        samples_(samples.few(affordable(kMeasurementWork, 4 * kLeastSamples, samples))) {
    for (const auto& node : module.program->nodes) {
      for (const std::string& name : node->sources) ++name_counts_[name];
    }
  }

  std::vector<Override> run() {
    Sites sites = sites_with(options_);
    double missed = sites.empty() ? 0 : measure({});
    if (missed <= 0) return {};
    const Sites plain = rank(sites);
    if (const std::vector<Override> ranges = overrides(sites, 0); !ranges.empty()) {
      const double with_ranges = measure(ranges);
      if (with_ranges >= missed) sites = plain;
      missed = std::min(missed, with_ranges);
    }
    std::ranges::stable_sort(sites, std::greater(), [](const Site& site) { return site.noise / site.cost; });
    return overrides(sites, request_.may_widen && missed > 0 ? fewest_widened(sites, missed) : 0);
  }

 private:
  [[nodiscard]] int64_t affordable(double work, int64_t least, const Samples& samples) const {
    return std::clamp(static_cast<int64_t>(work / work_), least, samples.is_stream() ? kMostFrames : kMostSamples);
  }

  /// The first `widened` sites get 16 bits, and the others their ranges.
  static std::vector<Override> overrides(const Sites& sites, int64_t widened) {
    std::vector<Override> rules;
    for (int64_t i = 0; i < std::ssize(sites); ++i) {
      if (i < widened) rules.push_back({.pattern = sites[i].name, .widens_result = true});
      if (i >= widened && sites[i].method) rules.push_back({.pattern = sites[i].name, .method = sites[i].method});
    }
    return rules;
  }

  /// The worst shortfall of the back end's own result.
  [[nodiscard]] double measure(const std::vector<Override>& rules) const {
    Options options = options_;
    options.overrides.insert(options.overrides.end(), rules.begin(), rules.end());
    std::vector<Accuracy> outputs;
    try {
      outputs = measure_accuracy(module_, request_.quantize(options).module(), samples_, {host_.make_runner});
    } catch (const Error& error) {
      // The device may lack a wider form, and the judge reports a graph that refuses a sample.
      if (error.status() != Status::unsupported && error.status() != Status::check_failed) throw;
      return INFINITY;
    }
    double worst = -INFINITY;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!is_fed_back(samples_, i)) worst = std::max(worst, shortfall(outputs[i], request_.least_snr));
    }
    return worst;
  }

  /// In the order of the graph.
  [[nodiscard]] Sites sites_with(const Options& options) const {
    Sites sites;
    for (const RoundedValue& each : request_.quantize(options).rounded) {
      Sources names = names_of(module_, each.decided_by);
      if (names.empty()) continue;
      std::ranges::reverse(names);
      const auto sharers = [&](const std::string& name) {
        return name_counts_.contains(name) ? name_counts_.at(name) : 0;
      };
      const std::string name = std::ranges::min(names, {}, sharers);
      auto site = std::ranges::find(sites, name, &Site::name);
      if (site == sites.end()) site = sites.insert(site, {name});
      site->grids.emplace_back(each.value, each.grid);
    }
    return sites;
  }

  /// Gives each site its cost, its best range and the noise that it has with that. Returns them with their old ranges.
  Sites rank(Sites& sites) const {
    std::unordered_map<const Value*, double> costs = widening_costs(*module_.program);
    std::vector<const Value*> values;
    for (Site& site : sites) {
      for (const auto& [value, grid] : site.grids) {
        values.push_back(value);
        site.cost += costs[value] + kElementWork * elements_of(value->type);
      }
    }
    // About half of the simulations go into other ranges.
    const int64_t count = affordable(kSimulationWork / static_cast<double>(2 * sites.size()), kLeastSamples, samples_);
    const Sensitivity sensitivity(module_, values, samples_.few(count), host_);
    double total = 0;
    for (int64_t i = 0; i < std::ssize(sites); ++i) {
      total += sites[i].noise = sensitivity.noise(sites[i].grids);
      if (host_.progress) host_.progress("finding sensitive tensors", i + 1, std::ssize(sites));
    }
    Sites plain = sites;
    for (const RangeMethod method : {RangeMethod::mse, RangeMethod::percentile}) {
      if (!options_.method) try_ranges(sites, method, sensitivity, kNotableShare * total);
    }
    return plain;
  }

  void try_ranges(Sites& sites, RangeMethod method, const Sensitivity& sensitivity, double notable) const {
    Options options = options_;
    options.method = method;
    for (const Site& other : sites_with(options)) {
      const auto site = std::ranges::find(sites, other.name, &Site::name);
      if (site == sites.end() || site->noise < notable || site->grids == other.grids) continue;
      if (!std::ranges::equal(site->grids, other.grids,
                              [](const auto& a, const auto& b) { return a.first == b.first; }))
        continue;
      const double noise = sensitivity.noise(other.grids);
      if (noise < kBetterRange * site->noise) std::tie(site->noise, site->method) = std::pair(noise, method);
    }
  }

  /// Bisects for the fewest of the first sites with which the aim is met.
  [[nodiscard]] int64_t fewest_widened(const Sites& sites, double missed) const {
    int64_t too_few = 0;
    int64_t enough = std::ssize(sites);
    double unnoticed = std::pow(10, -(request_.least_snr + kUnnoticedMargin) / 10);
    while (enough > 0 && (unnoticed -= sites[enough - 1].noise) > 0) --enough;
    const double goal = std::max(measure(overrides(sites, enough)) + kNearBest, 0.0);
    if (missed <= goal) return 0;
    const auto cost = [&](int64_t first, int64_t end) {
      return std::accumulate(sites.begin() + first, sites.begin() + end, 0.0,
                             [](double sum, const Site& site) { return sum + site.cost; });
    };
    const double negligible = cost(0, enough) / 64;
    while (enough - too_few > 1 && cost(too_few, enough) > negligible) {
      const int64_t middle = (too_few + enough) / 2;
      (measure(overrides(sites, middle)) <= goal ? enough : too_few) = middle;
      if (host_.progress)
        host_.progress("choosing tensors to widen", std::ssize(sites) - (enough - too_few), std::ssize(sites));
    }
    if (host_.progress) host_.progress("choosing tensors to widen", std::ssize(sites), std::ssize(sites));
    return enough;
  }

  const Module& module_;
  const Host& host_;
  const Options& options_;
  const SearchRequest& request_;
  const double work_;
  const Samples samples_;
  /// How many nodes bear each name.
  std::map<std::string, int64_t> name_counts_;
};

}  // namespace

std::vector<Override> search_precision(const Module& module, const Samples& samples, const Host& host,
                                       const Options& options, const SearchRequest& request) {
  return Search(module, samples, host, options, request).run();
}

}  // namespace ingot::quant
