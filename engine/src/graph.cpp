#include "graph.h"

#include <numeric>

#include "checks.h"
#include "phases.h"

namespace halfpint {
namespace {

constexpr size_t kLogitRows = 24;  // The logits of this many vertices stay in the cache.
// A thread must get this many multiply-adds and vertices to be worth starting.
constexpr size_t kMinPartOperations = 3'000'000, kMinPartVertices = 8;

Range share_of(size_t total, size_t index, size_t parts) {
  const size_t first = total * index / parts;
  return {first, total * (index + 1) / parts - first};
}

std::vector<size_t> numbers(size_t first, size_t end) {
  std::vector<size_t> result(end - first);
  std::iota(result.begin(), result.end(), first);
  return result;
}

}  // namespace

void Graph::build(const Ids& source, Emissions emissions) {
  const size_t size = model_.arch.vertices(source.size());
  part_count_ = count_parts(size);
  while (parts_.size() < part_count_) parts_.emplace_back(model_);
  output_.emplace(model_, emissions != Emissions::forced, /*slots=*/1);
  output_->assign(0, source);
  encoder_states_.resize(source.size());
  link_keys_.resize(size);
  vertices_.resize(size);
  emissions_.assign(size, {});
  emissions_.back().is_known = true;
  has_links_.assign(size, false);
  links_.resize(size, size);

  // Several threads compute all emissions sooner than one computes those that a search needs.
  const bool emit_all =
      emissions == Emissions::all || (emissions == Emissions::on_demand && part_count_ > 1);
  const size_t encoder_phases = model_.encoder.size() + 1;
  const size_t phases = encoder_phases + model_.decoder.size() + 1;
  run_in_phases(phases, part_count_, part_count_, poll_, [&](size_t phase, size_t index) {
    if (phase < encoder_phases) return encode(source, phase, index);
    decode(phase - encoder_phases, index);
    if (phase + 1 == phases) finish(index, emit_all);
  });
}

size_t Graph::count_parts(size_t vertices) const {
  const Architecture& arch = model_.arch;
  const size_t layer = arch.width * (6 * arch.width + 2 * arch.feed_forward);
  const size_t operations = vertices * arch.decoder_layers * layer;
  const size_t source_length = (vertices - 2) / arch.upsample;
  return std::max<size_t>(1, std::min({threads_, source_length, vertices / kMinPartVertices,
                                       operations / kMinPartOperations}));
}

void Graph::encode(const Ids& source, size_t phase, size_t index) {
  Part& part = parts_[index];
  const Range rows = share_of(source.size(), index, part_count_);
  if (phase == 0) {
    part.source.assign(rows.count, [&](size_t row, float* state) {
      model_.embed_source(source[rows.first + row], rows.first + row, state);
      encoder_states_[rows.first + row] = state;
    });
  } else {
    const EncoderLayer& layer = model_.encoder[phase - 1];
    attend(part.source, layer.attention, part,
           [&](Part& other) { return &other.self_kv[(phase - 1) % 2]; });
    part.source.feed_forward(layer.feed_forward);
  }
  if (phase < model_.encoder.size())
    return part.source.project_kv(model_.encoder[phase].attention, part.self_kv[phase % 2]);
  for (size_t layer = 0; layer < model_.decoder.size(); ++layer)
    part.source.project_kv(model_.decoder[layer].context, part.cross_kv[layer]);
}

void Graph::decode(size_t phase, size_t index) {
  Part& part = parts_[index];
  if (phase == 0) {
    const Range rows = share_of(vertices_.size(), index, part_count_);
    part.vertices.assign(rows.count, [&](size_t row, float* state) {
      const size_t vertex = rows.first + row;
      model_.embed_target(vertex == 0 || vertex == end() ? kEos : kUnknown, vertex, state);
      const float* copied = encoder_states_[model_.arch.source_of(vertex, encoder_states_.size())];
      for (size_t i = 0; i < model_.arch.width; ++i) state[i] += copied[i];
    });
  } else {
    const DecoderLayer& layer = model_.decoder[phase - 1];
    attend(part.vertices, std::get<Attention>(layer.history), part,
           [&](Part& other) { return &other.self_kv[(phase - 1) % 2]; });
    attend(part.vertices, layer.context, part,
           [&](Part& other) { return &other.cross_kv[phase - 1]; });
    part.vertices.feed_forward(layer.feed_forward);
  }
  if (phase < model_.decoder.size())
    part.vertices.project_kv(std::get<Attention>(model_.decoder[phase].history),
                             part.self_kv[phase % 2]);
}

void Graph::finish(size_t index, bool emit_all) {
  Part& part = parts_[index];
  const Range rows = share_of(vertices_.size(), index, part_count_);
  part.scratch.assign(rows.count, [&](size_t row, float* state) {
    std::copy_n(part.vertices[row], model_.arch.width, state);
    model_.add_position(rows.first + row, state);
  });
  model_.links.query.apply(part.scratch.quantized(), part.queries);
  model_.links.key.apply(part.scratch.quantized(), part.keys);
  model_.links.gate.apply(part.scratch.quantized(), part.gates);
  for (size_t row = 0; row < rows.count; ++row) {
    vertices_[rows.first + row] = {part.vertices[row], part.queries[row], part.gates[row]};
    link_keys_[rows.first + row] = part.keys[row];
  }
  if (emit_all)
    emit(numbers(std::max<size_t>(rows.first, 1), std::min(rows.first + rows.count, end())), part);
}

template <class KVOfPart>
void Graph::attend(TokenStates& states, const Attention& sublayer, Part& part,
                   KVOfPart kv_of_part) {
  part.cache.clear();
  for (size_t index = 0; index < part_count_; ++index)
    part.cache.add_all(*kv_of_part(parts_[index]));
  states.attend(sublayer, [&](size_t) { return part.cache.view(); });
}

const float* Graph::links(size_t from) {
  float* const row = links_[from];
  if (has_links_[from]) return row;
  const Architecture& arch = model_.arch;
  const KVView later{&link_keys_[from + 1], nullptr, end() - from};
  scores_.resize(1, 4 * later.length);
  model_.backend.kernel.row_ops->link(vertices_[from].query, vertices_[from].gates, later,
                                      arch.heads, arch.width / arch.heads, scores_[0],
                                      row + from + 1);
  for (size_t to = from + 1; to <= end(); ++to) row[to] = std::log(row[to]);
  has_links_[from] = true;
  return row;
}

template <class Use>
void Graph::for_each_logits(const std::vector<size_t>& vertices, Part& part, Use use) {
  for (size_t first = 0; first < vertices.size(); first += kLogitRows) {
    const size_t count = std::min(kLogitRows, vertices.size() - first);
    part.scratch.assign(count, [&](size_t row, float* state) {
      std::copy_n(vertices_[vertices[first + row]].state, model_.arch.width, state);
    });
    output_->apply(part.scratch.quantized(), std::vector<size_t>(count), part.logits);
    for (size_t row = 0; row < count; ++row) use(vertices[first + row], part.logits[row]);
  }
}

void Graph::emit(const std::vector<size_t>& vertices, Part& part) {
  for_each_logits(vertices, part, [&](size_t vertex, float* logits) {
    const float log_normalizer = output_->log_sum_exp(0, logits);
    mask_forbidden_tokens(logits, /*forbid_eos=*/true);
    const auto best = output_->best(0, logits);
    emissions_[vertex] = {best.token, std::min(best.logit - log_normalizer, 0.0f), true};
  });
}

std::vector<double> Graph::emission_probabilities(const Ids& tokens) {
  const size_t size = vertices_.size();
  std::vector<double> probabilities(tokens.size() * size);
  for_each_logits(numbers(1, end()), parts_.front(), [&](size_t vertex, const float* logits) {
    const float log_normalizer = output_->log_sum_exp(0, logits);
    for (size_t t = 0; t < tokens.size(); ++t)
      if (tokens[t] != kEos)
        probabilities[t * size + vertex] = std::exp(double(logits[tokens[t]] - log_normalizer));
    poll_();
  });
  for (size_t t = 0; t < tokens.size(); ++t) probabilities[t * size + end()] = tokens[t] == kEos;
  return probabilities;
}

}  // namespace halfpint
