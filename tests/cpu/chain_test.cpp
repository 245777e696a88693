// Calls that run band by band. A tiny cache makes the planner chain small tensors.
#include "backends/cpu/plan/chains.h"
#include "backends/cpu/plan/division.h"
#include "backends/cpu/plan/sized_chain.h"
#include "backends/cpu/target/plan_view.h"
#include "tests/cpu/trial.h"

namespace ingot::test {
namespace {

constexpr cpu::Tuning kTinyCache{.cache_bytes = 4096};

int64_t chain_count(const cpu::Plan& plan) {
  return std::ranges::count(plan.instructions, cpu::Action::chain, &cpu::Instruction::action);
}

Val with_bias(Trial& t, Val x, const Shape& weights, const Window& window, int64_t groups) {
  const double size = 1 / std::sqrt(static_cast<double>(product(weights, 1).value()));
  return conv(x, t.constant(DType::f32, weights) * size, t.constant(DType::f32, {weights[0]}), window, groups);
}

Val any_layer(Trial& t, Val x) {
  const int64_t channels = x.dim(3).value();
  const Window same{.pads = {1, 1, 1, 1}};
  switch (t.below(12)) {
    case 0: return maximum(with_bias(t, x, {t.among({8, 24, 70}), 1, 1, channels}, {}, 1), 0);
    case 1: return with_bias(t, x, {channels, 3, 3, 1}, t.window({3, 3}, {3, 3}), channels);
    case 2: return x + with_bias(t, x, {channels, 3, 3, 1}, same, channels);
    case 3: return abs(with_bias(t, x, {16, 3, 3, channels}, same, 1));
    case 4: return with_bias(t, x, {8, 2, 3, channels}, t.window({2, 3}, {2, 3}), 1);
    case 5: return pool(op::max_pool, x, {3, 2}, t.window({3, 2}, {3, 2}));
    case 6: return layer_norm(x, 0.5, t.constant(DType::f32, {channels}), t.constant(DType::f32, {channels}));
    case 7: return concat({-x, with_bias(t, x, {8, 1, 1, channels}, {}, 1)}, 3);
    case 8: return gather(x, iota(t.builder, x.dim(2) * 2) / t.builder.dim(2), 2);
    case 9: return pad_axis(x, 1 + t.below(2), 1, 2, 0.5);
    case 10: return slice(x, 3, channels / 3, channels - channels / 3);
    default: return t.below(4) == 0 ? reverse(x, t.below(4)) : x * t.constant(DType::f32, {channels});
  }
}

/// Expands, filters and projects.
Val inverted_block(Trial& t, int64_t side) {
  const Val wide = with_bias(t, t.input(DType::f32, {1, side, side, 16}), {96, 1, 1, 16}, {}, 1);
  return with_bias(t, with_bias(t, wide, {96, 3, 3, 1}, {.pads = {1, 1, 1, 1}}, 96), {16, 1, 1, 96}, {}, 1);
}

cpu::Plan planned(Trial& t, Val result, cpu::Tuning tuning = {}) {
  PassManager passes;
  return cpu::compile(t.builder.finish({result}, {"y"}), passes, tuning).plan;
}

}  // namespace

TEST_CASE("chains of random layers give the evaluator's results") {
  constexpr unsigned kTrials = 200;
  int64_t chains = 0;
  for (unsigned seed = 0; seed < kTrials; ++seed) {
    INFO(seed);
    Trial t(seed);
    Val x = t.input(DType::f32, {t.varying(t.among({1, 1, 2})), t.varying(t.among({9, 40, 61})),
                                 t.varying(t.among({5, 12})), t.among({3, 16})});
    for (int64_t layers = 2 + t.below(4); layers > 0; --layers) x = any_layer(t, x);
    chains += chain_count(t.check(x, kTinyCache));
  }
  CHECK(chains > kTrials / 3);
}

TEST_CASE("at any sizes within their bounds, a chain's windows fit the room that the plan has for them") {
  int64_t layouts = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO(seed);
    Trial t(seed);
    const auto up_to = [](const char* name, int64_t most) { return Dim::symbol(name, {1, most}); };
    Val x = t.builder.input(
        "x",
        {DType::f32, {up_to("n", t.among({1, 3})), up_to("h", t.among({40, 200})), up_to("w", t.among({12, 90})), 16}});
    for (int64_t layers = 2 + t.below(4); layers > 0; --layers) x = any_layer(t, x);
    const cpu::Plan plan = planned(t, x, {.cache_bytes = t.among({4096, 1 << 16})});
    for (int turn = 0; turn < 20; ++turn) {
      Ints sizes(plan.sizes.size());
      for (const cpu::SymbolInfo& symbol : plan.symbols)
        sizes[symbol.slot] = t.among({1 + t.below(symbol.max), std::max<int64_t>(symbol.max - t.below(4), 1)});
      cpu::evaluate_sizes(plan, sizes.data());
      for (int64_t index = 0; index < std::ssize(plan.instructions); ++index) {
        const cpu::Instruction& own = plan.instructions[index];
        if (own.action != cpu::Action::chain) continue;
        const cpu::SizedChain sized(cpu::stages_of(plan, index), cpu::windows_of(own), sizes, cpu::kUsualCacheBytes);
        if (sized.chain() == nullptr) continue;
        int64_t room = 0;
        for (const cpu::Slot slot : std::span(own.params).subspan(cpu::kFirstWindowParam)) room += sizes[slot];
        REQUIRE(cpu::lay_out_bands(*sized.chain(), cpu::kUsualCacheBytes, room).bytes() <= room);
        ++layouts;
      }
    }
  }
  CHECK(layouts > 500);
}

TEST_CASE("a chain's inner tensors take no room in the arena, and its bands divide among 16 threads") {
  constexpr int64_t kSide = 224;
  Trial t(0);
  const cpu::Plan plan = planned(t, inverted_block(t, kSide));
  CHECK(chain_count(plan) == 1);
  CHECK(plan.arena_bytes + plan.scratch_bytes < kSide * kSide * 96 * 4 / 2);
  CHECK(cpu::planned_speedup(plan, cpu::all_sizes(plan, Ints(plan.sizes.size())), 16) > 13);
}

TEST_CASE("a damaged chain is refused") {
  Trial t(0);
  const cpu::Plan plan = planned(t, inverted_block(t, 32), kTinyCache);
  const auto chain =
      std::ranges::find(plan.instructions, cpu::Action::chain, &cpu::Instruction::action) - plan.instructions.begin();
  REQUIRE(chain < std::ssize(plan.instructions));
  const auto status_with = [&](const std::function<void(cpu::Plan&, cpu::Instruction&)>& damage) {
    cpu::Plan damaged = plan;
    damage(damaged, damaged.instructions[chain]);
    return status_of([&] {
      const std::string weights(plan.weight_bytes, '\0');
      cpu::Interpreter interpreter(damaged, weights.data(), nullptr);
      cpu::Session(interpreter, 1).compute();
    });
  };
  const auto constant = [](cpu::Plan& in, int64_t value) {
    in.sizes.push_back({cpu::Size::Kind::constant, value, 0});
    return std::ssize(in.sizes) - 1;
  };
  CHECK(status_with([](auto&, auto&) {}) == Status::done);
  for (const int64_t stages : {0, 1, 99})
    CHECK(status_with([&](auto& in, auto& own) { own.params[0] = constant(in, stages); }) == Status::invalid);
  CHECK(status_with([&](auto& in, auto& own) { own.params[1] = constant(in, 1000); }) == Status::invalid);
  CHECK(status_with([&](auto& in, auto& own) { own.params[cpu::kFirstWindowParam] = constant(in, 128); }) ==
        Status::invalid);
  CHECK(status_with([](auto& in, auto& own) { own.operands[0].buffer = in.inputs[0].buffer; }) == Status::invalid);
  CHECK(status_with([&](auto& in, auto&) {
          in.instructions.push_back(
              {.action = cpu::Action::jump_unless, .params = {constant(in, 1)}, .target = chain + 1});
        }) == Status::invalid);
}

}  // namespace ingot::test
