#include "cli/samples.h"

#include <fmt/core.h>

#include "backends/cpu/compile.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "cli/routes.h"
#include "core/passes/passes.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

constexpr int64_t kLongestSampleSide = 16384;

quant::ImageScaling image_scaling(const BuildFlags& flags, const route::ImageRequest& image, const Module& module) {
  quant::ImageScaling scaling;
  if (!flags.route.request.image.mean.empty()) scaling.mean = flags.route.request.image.mean;
  if (!flags.route.request.image.deviation.empty()) scaling.deviation = flags.route.request.image.deviation;
  if (image.format.empty()) return scaling;
  // Files hold RGB of any size, whatever the caller's camera gives.
  route::ImageRequest of_files = image;
  of_files.format = image.format == "gray" ? "gray" : "rgb";
  of_files.size.clear();
  of_files.rows = of_files.columns = {1, kLongestSampleSide};
  const cpu::Runner stages =
      cpu::make_runner(PassManager().run(route::image_stages(module, of_files), common_pipeline()));
  scaling.prepare = [=](const std::string& file) { return stages(std::array{read_pixels(file, of_files)})[0]; };
  return scaling;
}

}  // namespace

Strings default_sample_places(const BuildFlags& flags) {
  const SampleFlags& given = flags.target_flags.samples;
  return is_lossy(flags) && given.calibrate.empty() && !given.is_synthetic ? quant::places_beside(flags.path)
                                                                           : Strings();
}

SampleSet choose_samples(const BuildFlags& flags, const route::ImageRequest& image, const Module& module) {
  const SampleFlags& given = flags.target_flags.samples;
  const auto open = [&](const Strings& places, const std::string& origin) {
    const quant::Samples samples = quant::open_samples(places, module, image_scaling(flags, image, module));
    return SampleSet{quant::survey(samples, module, quantizes(flags)), origin};
  };
  if (!given.calibrate.empty()) return open({given.calibrate}, given.calibrate);
  SampleSet none;
  none.calibration.absence = "none lie beside it";
  if (const Strings places = default_sample_places(flags); !places.empty()) {
    const std::string origin = places.size() > 1 ? fmt::format("{} to {}", places[0], places.back()) : places[0];
    try {
      return open(places, origin + ", beside the model");
    } catch (const Error& error) {
      // Nobody asked for these, and the compile may not need them.
      log_info(fmt::format("the samples beside the model are not used: {}", error.what()));
      none.calibration.absence = fmt::format("those beside it cannot be used ({})", error.what());
    }
  }
  if (!quantizes(flags) || (!given.is_synthetic && !flags.only_describes)) return none;
  return {quant::survey(quant::synthetic_samples(module), module, false)};
}

}  // namespace ingot::cli
