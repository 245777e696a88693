#include <getopt.h>

#include <charconv>
#include <cstdio>

#include "backends/cpu/runtime/measure.h"
#include "backends/cpu/runtime/output_folder.h"
#include "backends/cpu/runtime/run_io.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"

namespace ingot::cpu {
namespace {

struct Arguments {
  std::vector<std::string> inputs;
  std::string output_dir;
  int64_t threads = available_threads();
  int64_t repeat = kChooseCount;
  int64_t warm_ups = kChooseCount;
  std::string measure;
  bool help = false;
};

int64_t parse_count(const std::string& flag, std::string_view text, int64_t least, int64_t most) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end() && count >= least && count <= most) return count;
  throw Error(Status::invalid, flag + ": expected a number from " + std::to_string(least) + " to " +
                                   std::to_string(most) + ", found " + std::string(text));
}

Arguments parse(int argc, char** argv) {
  const option options[] = {
      {"input", required_argument, nullptr, 'i'},   {"output-dir", required_argument, nullptr, 'o'},
      {"threads", required_argument, nullptr, 't'}, {"repeat", required_argument, nullptr, 'r'},
      {"measure", required_argument, nullptr, 'm'}, {"warm-up", required_argument, nullptr, 'w'},
      {"help", no_argument, nullptr, 'h'},          {}};
  Arguments arguments;
  // The leading '-' reports a bare word as code 1: `--input a=x.npy b=y.npy` gives two inputs.
  for (int code; (code = getopt_long(argc, argv, "-:hi:o:", options, nullptr)) != -1;) {
    switch (code) {
      case 1:
      case 'i': arguments.inputs.emplace_back(optarg); break;
      case 'o': arguments.output_dir = optarg; break;
      case 't': arguments.threads = parse_count("--threads", optarg, 1, kMaxThreads); break;
      case 'r': arguments.repeat = parse_count("--repeat", optarg, 1, INT32_MAX); break;
      case 'm': arguments.measure = optarg; break;
      case 'w': arguments.warm_ups = parse_count("--warm-up", optarg, 0, INT32_MAX); break;
      case 'h': arguments.help = true; break;
      case ':': throw Error(Status::invalid, std::string(argv[optind - 1]) + " needs a value");
      default: throw Error(Status::invalid, "unknown flag " + std::string(argv[optind - 1]) + "; see --help");
    }
  }
  return arguments;
}

std::vector<std::string> names_of(const List<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.emplace_back(port.name);
  return names;
}

void print_help(const char* program, const Signature& signature) {
  std::printf("Usage: %s", program);
  for (const PortGroup& input : group_ports(names_of(signature.inputs)))
    std::printf(" --input %s=FILE", input.name.c_str());
  std::printf(
      " [--output-dir DIR] [--threads N] [--repeat N]\n\n"
      "A model compiled by Ingot. Inputs are .npy or .pb files; outputs are DIR/output_0.npy and so on.\n"
      "--measure STEM [--warm-up N] writes the times of its kernels to STEM.npy, for `ingot profile`.\n");
}

}  // namespace

int exit_status_of(const std::function<void()>& body) {
  try {
    body();
    flush_stdout();
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return static_cast<int>(error.status());
  } catch (const std::bad_alloc&) {
    std::fputs("error: not enough memory\n", stderr);
    return static_cast<int>(Status::invalid);
  }
}

int executable_main(int argc, char** argv, Isa isa, Model& model) {
  return exit_status_of([&] {
    if (host_isa() < isa) {
      throw Error(Status::unsupported,
                  std::string("this program needs a CPU with ") + name_of(isa) +
                      ", fma and f16c; compile the model again on this machine, or with --cpu portable");
    }
    const Arguments arguments = parse(argc, argv);
    if (arguments.help) return print_help(argv[0], model.signature());
    std::vector<DType> dtypes;
    for (const Port& port : model.signature().inputs) dtypes.push_back(port.dtype);
    Tensors inputs = match_inputs(read_inputs(arguments.inputs), names_of(model.signature().inputs), dtypes);
    Session session(model, static_cast<int>(arguments.threads));
    if (!arguments.measure.empty()) {
      require_replaceable_tensor(arguments.measure + ".npy", paths_in(arguments.inputs));
      write_tensor(arguments.measure, to_tensor(measure(session, inputs, arguments.warm_ups, arguments.repeat)));
      return;
    }
    for (int64_t turn = 0; turn < arguments.warm_ups; ++turn) session.run(inputs);
    const int64_t repeat = arguments.repeat == kChooseCount ? 1 : arguments.repeat;
    const auto run = [&] {
      session.set_inputs(inputs);
      if (repeat == 1) inputs.clear();
      session.compute();
    };
    std::fputs(run_repeatedly(repeat, run).c_str(), stderr);
    report_outputs(session.borrowed_outputs(), names_of(model.signature().outputs), arguments.output_dir,
                   paths_in(arguments.inputs));
  });
}

}  // namespace ingot::cpu
