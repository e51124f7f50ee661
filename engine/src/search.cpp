#include "halfpint/search.h"

#include <cmath>
#include <stdexcept>

namespace halfpint {
namespace {

// Steps until every sentence has left the batch. `choose(cursor, logits)` sets the cursor's
// piece, and returns whether its sentence goes on.
template <class Choose>
void decode(Batch& batch, size_t sentences, Choose choose) {
  std::vector<Cursor> cursors;
  for (size_t sentence = 0; sentence < sentences; ++sentence)
    cursors.push_back({sentence, sentence});
  while (!cursors.empty()) {
    Rows& logits = batch.step(cursors);
    size_t kept = 0;
    for (size_t row = 0; row < cursors.size(); ++row)
      if (choose(cursors[row], logits[row])) cursors[kept++] = cursors[row];
    cursors.resize(kept);
  }
}

}  // namespace

void check(const Model& model, const std::vector<Ids>& sentences, size_t count) {
  if (sentences.size() != count) throw std::invalid_argument("the lists differ in length");
  for (const Ids& ids : sentences) {
    if (ids.empty()) throw std::invalid_argument("a sentence has no ids, not even end-of-sentence");
    for (const int32_t id : ids)
      if (id < 0 || static_cast<size_t>(id) >= model.shape.vocab_size)
        throw std::invalid_argument("an id is outside the vocabulary");
  }
}

void forbid_pieces(float* logits, bool first_step) {
  logits[kUnknown] = -INFINITY;
  if (first_step) logits[kEndOfSentence] = -INFINITY;
}

std::vector<Hypothesis> greedy(const Model& model, const std::vector<Ids>& sources,
                               const std::vector<size_t>& limits, bool scores, const Poll& poll) {
  check(model, sources, limits.size());
  std::vector<Hypothesis> hypotheses(sources.size());

  Batch batch(model, sources, sources.size(), poll);
  decode(batch, sources.size(), [&](Cursor& cursor, float* logits) {
    auto& [ids, score] = hypotheses[cursor.sentence];
    const float normalizer = scores ? batch.output().log_sum_exp(cursor.sentence, logits) : NAN;
    forbid_pieces(logits, ids.empty());
    const auto best = batch.output().best(cursor.sentence, logits);
    cursor.previous = best.piece;
    ids.push_back(cursor.previous);
    score += best.logit - normalizer;

    const bool ended = cursor.previous == kEndOfSentence;
    if (!ended && ids.size() < limits[cursor.sentence]) return true;
    score /= double(ids.size());
    if (ended) ids.pop_back();
    return false;
  });
  return hypotheses;
}

std::vector<std::vector<float>> log_probabilities(const Model& model,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets,
                                                  const Poll& poll) {
  check(model, sources, targets.size());
  check(model, targets, sources.size());
  std::vector<std::vector<float>> results(sources.size());

  Batch batch(model, sources, sources.size(), poll, /*use_shortlist=*/false);
  decode(batch, sources.size(), [&](Cursor& cursor, float* logits) {
    const Ids& target = targets[cursor.sentence];
    std::vector<float>& own = results[cursor.sentence];
    cursor.previous = target[own.size()];
    own.push_back(logits[cursor.previous] - batch.output().log_sum_exp(cursor.sentence, logits));
    return own.size() < target.size();
  });
  return results;
}

}  // namespace halfpint
