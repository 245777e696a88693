#include <cmath>

#include "tests/helpers.h"

namespace ingot::test {

TEST_CASE("equal expressions have one form") {
  const Dim a = Dim::symbol("a", {1, 512});
  const Dim b = Dim::symbol("b", {0, 64});
  CHECK((a + b) * (a - b) == a * a - b * b);
  CHECK(floor_div(a * b * 768, a * 12) == b * 64);
  CHECK(floor_div((a + b) * a * 3, a + b) == a * 3);
  CHECK(floor_div(floor_div(a, 2), 4) == floor_div(a, 8));
  CHECK(floor_div(a * 4 + 7, 2) == a * 2 + 3);
  CHECK(min(a + b, 1000) == a + b);
  CHECK(min(min(a, 100), a) == min(a, 100));
  CHECK(a != b);
  CHECK((a * 2 - 1).text() == "2*a - 1");
}

TEST_CASE("random expressions keep their values, and stay within their bounds") {
  struct Sample {
    Dim dim;
    int64_t value;
  };
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random);
  };
  int wrong = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const std::map<std::string, int64_t> values{{"a", between(1, 9)}, {"b", between(0, 20)}, {"c", between(-5, 5)}};
    std::vector<Sample> pool{{Dim::symbol("a", {1, 9}), values.at("a")},
                             {Dim::symbol("b", {0, 20}), values.at("b")},
                             {Dim::symbol("c", {-5, 5}), values.at("c")}};
    for (const int64_t number : {between(-6, 6), between(1, 8)}) pool.push_back({number, number});
    for (int step = 0; step < 6; ++step) {
      const auto [x, u] = pool[between(0, std::ssize(pool) - 1)];
      const auto [y, v] = pool[between(0, std::ssize(pool) - 1)];
      switch (between(0, v == 0 ? 5 : 7)) {
        case 0: pool.push_back({x + y, u + v}); break;
        case 1: pool.push_back({x - y, u - v}); break;
        case 2: pool.push_back({x * y, u * v}); break;
        case 3: pool.push_back({min(x, y), std::min(u, v)}); break;
        case 4: pool.push_back({max(x, y), std::max(u, v)}); break;
        case 5: pool.push_back({is_less(x, y), u < v ? 1 : 0}); break;
        case 6: pool.push_back({floor_div(x, y), static_cast<int64_t>(std::floor(static_cast<double>(u) / v))}); break;
        default: pool.push_back({ceil_div(x, y), static_cast<int64_t>(std::ceil(static_cast<double>(u) / v))});
      }
      const auto& [dim, value] = pool.back();
      const int64_t evaluated = dim.evaluate([&](const std::string& name) { return values.at(name); });
      wrong += evaluated != value || value < dim.bounds().min || value > dim.bounds().max ? 1 : 0;
      // What is proved must hold.
      for (const Sample& other : pool)
        wrong += (dim == other.dim && value != other.value) || (provably_at_most(dim, other.dim) && value > other.value)
                     ? 1
                     : 0;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("a size that doubles in length with each step is still evaluated and shown") {
  Dim size = Dim::symbol("n", {0, 1000});
  int64_t value = 777;
  for (int step = 0; step < 60; ++step) {
    size = size - floor_div(size, 30);
    value -= value / 30;
  }
  CHECK(size.evaluate([](const std::string&) { return 777; }) == value);
  CHECK(size.symbols().size() == 1);
  CHECK(size.text().size() < 1'000'000);
  CHECK(status_of([&] { (void)size.text([](const Atom& symbol) { return symbol.name; }); }) == Status::unsupported);
}

TEST_CASE("sizes that overflow, or nest without end, are refused") {
  const Dim n = Dim::symbol("n", {0, INT64_MAX});
  CHECK(status_of([&] { (void)(n * INT64_MAX * 2); }) == Status::invalid);
  CHECK(status_of([&] { (void)(n * n).evaluate([](const std::string&) { return int64_t{1} << 32; }); }) ==
        Status::invalid);
  CHECK(status_of([&] {
          for (Dim size = n;;) size = floor_div(size * 3, 2) * n;
        }) != Status::bug);
}

}  // namespace ingot::test
