#include "backends/cpu/plan/kernel_info.h"

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/plan/checked.h"

namespace ingot::cpu {
namespace {

/// `text` is the argument of INGOT_FIELDS: "rows, groups = 1".
std::vector<Field> fields_in(std::string_view text, std::span<const int64_t> defaults) {
  std::vector<Field> fields;
  for (const int64_t default_value : defaults) {
    text.remove_prefix(text.find_first_not_of(", "));
    Field field{.name = text.substr(0, text.find_first_of(", =")), .default_value = default_value};
    for (const EnumInfo& each : plan_enums()) {
      if (field.name.ends_with(each.name)) field.choices = &each;
    }
    fields.push_back(field);
    text.remove_prefix(std::min(text.find(','), text.size()));
  }
  return fields;
}

template <template <class> class Params>
KernelInfo describe(const char* name, const char* struct_name) {
  using Plain = Params<int64_t>;
  constexpr Plain kDefaults{};
  static_assert(sizeof(Plain) == sizeof(int64_t) * (std::ranges::count(std::string_view(Plain::kFieldText), ',') + 1),
                "every data member must be in INGOT_FIELDS");
  constexpr size_t kOperandCount = std::tuple_size_v<decltype(kDefaults.footprint())>;
  static_assert(sizeof(Plain) <= sizeof(int64_t) * kMaxFields && kOperandCount <= Footprint().size());

  KernelInfo kernel{.name = name,
                    .struct_name = struct_name,
                    .fields = fields_in(Plain::kFieldText, fields_of(kDefaults)),
                    .is_valid = [](Fields) { return true; },
                    .scratch = [](Fields) { return int64_t{0}; }};
  kernel.launch = [](Fields fields) {
    const auto p = params_from<Params, Checked>(fields);
    Launch launch{.items = p.work().value(), .cost = p.cost().value()};
    if constexpr (requires { p.most_parts(); }) launch.most_parts = p.most_parts().value();
    return launch;
  };
  kernel.footprint = [](Fields fields) {
    Footprint bytes{};
    std::ranges::transform(params_from<Params, Checked>(fields).footprint(), bytes.begin(), &Checked::value);
    return bytes;
  };
  if constexpr (kOperandCount > 0) {
    static_assert(std::size(Plain::kOperands) == kOperandCount, "every operand needs a name and a footprint");
    kernel.operands = Plain::kOperands;
  }
  if constexpr (requires(Plain p) { p.is_valid(); })
    kernel.is_valid = [](Fields fields) { return params_from<Params, int64_t>(fields).is_valid(); };
  if constexpr (requires(Plain p) { p.scratch(); })
    kernel.scratch = [](Fields fields) { return params_from<Params, Checked>(fields).scratch().value(); };
  if constexpr (requires(Plain p) { p.space(); }) {
    kernel.space = [](Fields fields) {
      const std::array<Checked, 3> space = params_from<Params, Checked>(fields).space();
      return Space{space[0].value(), space[1].value(), space[2].value()};
    };
  }
  return kernel;
}

}  // namespace

const KernelInfo& info(Kernel kernel) {
#define X(name, Params) describe<Params>(#name, #Params),
  static const KernelInfo kernels[] = {INGOT_KERNELS(X)};
#undef X
  return kernels[static_cast<int>(kernel)];
}

Ints field_values(const Instruction& call, const int64_t* sizes) {
  Ints values(call.params.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = sizes[call.params[i]];
  return values;
}

}  // namespace ingot::cpu
