#include "output.h"

namespace halfpint {

OutputLayer::OutputLayer(const Model& model, const Shortlist* shortlist,
                         const std::vector<Ids>& sources)
    : model_(model) {
  if (!shortlist) return;
  std::vector<uint8_t> wanted(model.shape.vocab_size);
  for (const Ids& source : sources)
    for (const int32_t piece : pieces_.emplace_back(shortlist->allowed(source))) wanted[piece] = 1;

  Ids all(wanted.size());
  column_of_piece_.resize(wanted.size());
  int32_t count = 0;
  for (size_t piece = 0; piece < wanted.size(); ++piece) {
    all[count] = static_cast<int32_t>(piece);
    column_of_piece_[piece] = count;
    count += wanted[piece];
  }
  all.resize(count);
  selected_ = model.embedding.select(all);
}

void OutputLayer::apply(const Operand& x, Rows& logits) const {
  (pieces_.empty() ? model_.embedding : selected_).apply(x, logits);
}

void OutputLayer::narrow(size_t sentence, float* logits) const {
  if (pieces_.empty()) return;
  float* next = logits;  // It never overtakes the column that is read.
  for (const int32_t piece : pieces_[sentence]) *next++ = logits[column_of_piece_[piece]];
}

}  // namespace halfpint
