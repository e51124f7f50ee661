// Beam search. Each hypothesis that ends narrows its sentence's beam by one, as in Marian.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "halfpint/search.h"

namespace halfpint {
namespace {

constexpr size_t kWidestBeam = 1024;

struct Prefix {
  Ids ids;
  float total = 0;  // Its log-probability.
  size_t slot = 0;
};

// A prefix, and one more piece.
struct Extension {
  size_t parent;
  int32_t piece;
  float total;
};

// One sentence's search. It owns `width` slots of the batch.
class Beam {
 public:
  Beam(const OutputLayer& output, size_t sentence, size_t width, size_t limit)
      : output_(output),
        pieces_(output.choices(sentence)),
        sentence_(sentence),
        width_(width),
        limit_(limit),
        prefixes_{{{}, 0, sentence * width}} {}

  void add_cursors(std::vector<Cursor>& cursors) const {
    for (const Prefix& prefix : prefixes_)
      cursors.push_back(
          {sentence_, prefix.slot, prefix.ids.empty() ? Model::kNoPiece : prefix.ids.back()});
  }

  // Its cursors' logits start at `first_row`. Returns the row after them.
  size_t advance(Batch& batch, Rows& logits, size_t first_row) {
    const size_t rows = prefixes_.size();
    if (!rows) return first_row;
    std::vector<Prefix> survivors;
    for (const auto& [parent, piece, total] : best_extensions(logits, first_row)) {
      Ids ids = prefixes_[parent].ids;
      const size_t length = ids.size() + 1;
      if (piece != kEndOfSentence) ids.push_back(piece);
      if (piece == kEndOfSentence || length >= limit_)
        finished.emplace_back(std::move(ids), double(total) / double(length));
      else
        survivors.push_back({std::move(ids), total, prefixes_[parent].slot});
    }
    prefixes_ = std::move(survivors);
    separate_slots(batch);
    return first_row + rows;
  }

  std::vector<Hypothesis> finished;

 private:
  // Each prefix offers its best piece, and its next best only once that one is taken.
  std::vector<Extension> best_extensions(Rows& logits, size_t first_row) const {
    std::vector<float> normalizers;
    const auto offer = [&](size_t parent) -> Extension {
      const auto best = output_.best(sentence_, logits[first_row + parent]);
      const float value = std::exchange(best.logit, -INFINITY) - normalizers[parent];
      return {parent, best.piece, prefixes_[parent].total + value};
    };

    std::vector<Extension> offers, taken;
    for (size_t parent = 0; parent < prefixes_.size(); ++parent) {
      normalizers.push_back(output_.log_sum_exp(sentence_, logits[first_row + parent]));
      forbid_pieces(logits[first_row + parent], prefixes_[parent].ids.empty());
      offers.push_back(offer(parent));
    }
    const size_t allowed = prefixes_[0].ids.empty() ? pieces_ - 2 : offers.size() * (pieces_ - 1);
    const size_t wanted = std::min(width_ - finished.size(), allowed);
    while (true) {
      const auto best = std::max_element(offers.begin(), offers.end(),
                                         [](auto& a, auto& b) { return a.total < b.total; });
      taken.push_back(*best);
      if (taken.size() == wanted) return taken;
      *best = offer(best->parent);
    }
  }

  // A parent's first child keeps its slot. The others get copies, in slots that nobody kept.
  void separate_slots(Batch& batch) {
    const size_t first = sentence_ * width_;
    std::vector<const Prefix*> owners(width_);
    for (const Prefix& prefix : prefixes_)
      if (!owners[prefix.slot - first]) owners[prefix.slot - first] = &prefix;
    size_t spare = 0;
    for (Prefix& prefix : prefixes_) {
      if (owners[prefix.slot - first] == &prefix) continue;
      while (owners[spare]) ++spare;
      batch.copy_slot(prefix.slot, first + spare);
      prefix.slot = first + spare++;
    }
  }

  const OutputLayer& output_;
  size_t pieces_, sentence_, width_, limit_;
  std::vector<Prefix> prefixes_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> beam_search(const Model& model,
                                                 const std::vector<Ids>& sources,
                                                 const std::vector<size_t>& limits, size_t width,
                                                 const Poll& poll) {
  check(model, sources, limits.size());
  if (!width || width > kWidestBeam) throw std::invalid_argument("the beam is empty, or too wide");
  Batch batch(model, sources, sources.size() * width, poll);
  std::vector<Beam> beams;
  for (size_t sentence = 0; sentence < sources.size(); ++sentence)
    beams.emplace_back(batch.output(), sentence, width, limits[sentence]);

  for (std::vector<Cursor> cursors;; cursors.clear()) {
    for (const Beam& beam : beams) beam.add_cursors(cursors);
    if (cursors.empty()) break;
    Rows& logits = batch.step(cursors);
    size_t row = 0;
    for (Beam& beam : beams) row = beam.advance(batch, logits, row);
  }

  std::vector<std::vector<Hypothesis>> lists;
  for (Beam& beam : beams) lists.push_back(std::move(beam.finished));
  return lists;
}

}  // namespace halfpint
