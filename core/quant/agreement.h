// How often a lossy model chooses the class, index or flag that the float one does.
#pragma once

#include <cstdint>
#include <span>

namespace ingot::quant {

struct Choice {
  double wanted, found;
  /// The float model scores `found` nearly as high.
  bool is_near_tie = false;
};

struct Agreement {
  int64_t choices = 0, disagreements = 0;
  bool has_sequences = false;

  void add_all(std::span<const Choice> sample);
  /// Adds one sample. Where one class fills most of it, the places at which both choose that class are left out, as
  /// such a background would hide the rest.
  void add(std::span<const Choice> sample);
  /// The same for frames in time. With a background, they are read as CTC reads them, with runs of a class joined and
  /// the background dropped, and are compared by edit distance: a letter may come a frame early.
  void add_sequence(std::span<const Choice> frames);

  [[nodiscard]] double share() const;
  /// Whether less than `least` agree, to the nearest whole choice.
  [[nodiscard]] bool is_below(double least) const;
};

}  // namespace ingot::quant
