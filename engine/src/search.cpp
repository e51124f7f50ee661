#include "halfpint/search.h"

#include <cmath>

#include "batch.h"

namespace halfpint {
namespace {

// Extends each hypothesis by a token. `extend(hyp, row)` sets that token, and returns whether the
// sentence goes on. The others leave the list.
template <class Extend>
void advance(ActiveList& active, Extend extend) {
  size_t kept = 0;
  for (size_t row = 0; row < active.size(); ++row) {
    if (!extend(active[row], row)) continue;
    active[kept] = active[row];
    ++active[kept++].position;
  }
  active.resize(kept);
}

std::vector<TracedHypothesis> run_greedy(const Ensemble& ensemble, const std::vector<Ids>& sources,
                                         const std::vector<size_t>& max_lengths, bool scores,
                                         bool traces, const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, max_lengths.size());
  std::vector<TracedHypothesis> results(sources.size());
  Batch batch(ensemble, sources, /*beam_size=*/1, poll);

  const auto emit = [&](ActiveHypothesis& hyp, size_t row, int32_t token, float log_prob) {
    const size_t sentence = batch.sentence_in(hyp.slot);
    auto& [hypothesis, trace] = results[sentence];
    auto& [ids, score] = hypothesis;
    if (traces && token != kEos) {
      trace.log_probs.push_back(log_prob);
      batch.append_alignment(row, trace.alignment);
    }
    ids.push_back(hyp.last_token = token);
    score += log_prob;
    if (token != kEos && ids.size() < max_lengths[sentence]) return true;
    score /= double(ids.size());
    if (token == kEos) ids.pop_back();
    return false;
  };

  for (ActiveList active; batch.refill(active);) {
    if (!scores && ensemble.models.size() == 1) {
      const Ids& tokens = batch.next_tokens(active);
      advance(active, [&](auto& hyp, size_t row) { return emit(hyp, row, tokens[row], NAN); });
      continue;
    }
    Activations& logits = batch.next_logits(active);
    advance(active, [&](ActiveHypothesis& hyp, size_t row) {
      const float log_normalizer = scores ? batch.output().log_sum_exp(hyp.slot, logits[row]) : NAN;
      mask_forbidden_tokens(logits[row], hyp.position == 0);
      const auto best = batch.output().best(hyp.slot, logits[row]);
      return emit(hyp, row, best.token, best.logit - log_normalizer);
    });
  }
  return results;
}

}  // namespace

std::vector<Hypothesis> greedy(const Ensemble& ensemble, const std::vector<Ids>& sources,
                               const std::vector<size_t>& max_lengths, bool scores,
                               const Poll& poll) {
  return without_traces(run_greedy(ensemble, sources, max_lengths, scores, /*traces=*/false, poll));
}

std::vector<TracedHypothesis> traced_greedy(const Ensemble& ensemble,
                                            const std::vector<Ids>& sources,
                                            const std::vector<size_t>& max_lengths, bool scores,
                                            const Poll& poll) {
  return run_greedy(ensemble, sources, max_lengths, scores, /*traces=*/true, poll);
}

std::vector<std::vector<float>> log_probabilities(const Ensemble& ensemble,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets,
                                                  const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, targets.size());
  check_ids(*ensemble.models.front(), targets, sources.size());
  std::vector<std::vector<float>> results(sources.size());
  Batch batch(ensemble, sources, /*beam_size=*/1, poll, /*use_shortlist=*/false);

  for (ActiveList active; batch.refill(active);) {
    Activations& logits = batch.next_logits(active);
    advance(active, [&](ActiveHypothesis& hyp, size_t row) {
      const size_t sentence = batch.sentence_in(hyp.slot);
      hyp.last_token = targets[sentence][hyp.position];
      results[sentence].push_back(logits[row][hyp.last_token] -
                                  batch.output().log_sum_exp(hyp.slot, logits[row]));
      return hyp.position + 1 < targets[sentence].size();
    });
  }
  return results;
}

}  // namespace halfpint
