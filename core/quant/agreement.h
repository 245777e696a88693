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
  /// Adds one sample. If one class (the background) fills most of it, positions where both models choose that class are
  /// not counted, since they would hide errors in the rest.
  void add(std::span<const Choice> sample);
  /// Like add(), for a sequence of frames. If it has a background class, both sequences are CTC-decoded (repeats
  /// merged, background dropped) and compared by edit distance, so a letter that comes one frame early is no error.
  void add_sequence(std::span<const Choice> frames);

  [[nodiscard]] double share() const;
  /// Whether the fraction that agrees is below `least`, rounded to a whole number of choices.
  [[nodiscard]] bool is_below(double least) const;
};

}  // namespace ingot::quant
