#include "dag_network.h"

#include <stdexcept>

#include "hash.h"

namespace halfpint::training {
namespace {

constexpr uint32_t kGlancingSite = 2000;  // No layer's dropout uses it.

// Every vertex but the end has links to follow, and every vertex but the start can be reached.
View without_end(View x, Range rows) { return rows_of(x, {rows.first, rows.count - 1}); }
View without_start(View x, Range rows) { return rows_of(x, {rows.first + 1, rows.count - 1}); }

// Returns the decoder's input: for each source, EOS, then <unk> at each inner vertex, then EOS.
Sentences blank_graphs(const Architecture& arch, const MicroBatch& batch) {
  std::vector<uint32_t> ids, lengths, keys;
  for (const Range source : batch.source.sentences) {
    lengths.push_back(uint32_t(arch.vertices(source.count)));
    keys.push_back(batch.source.dropout_keys[source.first]);
    ids.push_back(kEos);
    ids.insert(ids.end(), lengths.back() - 2, kUnknown);
    ids.push_back(kEos);
  }
  return {std::move(ids), lengths, keys, /*dropout_seed=*/0};
}

// Calls `use(vertex, token)` with each vertex's row, and that of the source token that it copies.
template <class Use>
void for_each_copy(const Architecture& arch, const Sentences& vertices, const Sentences& source,
                   Use use) {
  for (size_t i = 0; i < source.sentences.size(); ++i) {
    const Range graph = vertices.sentences[i], tokens = source.sentences[i];
    for (size_t vertex = 0; vertex < graph.count; ++vertex)
      use(graph.first + vertex, tokens.first + arch.source_of(vertex, tokens.count));
  }
}

}  // namespace

Links::Links(Workspace& workspace)
    : workspace_(workspace),
      query_(workspace, "links.query", workspace.weights.arch.width, workspace.weights.arch.width),
      key_(workspace, "links.key", workspace.weights.arch.width, workspace.weights.arch.width),
      gate_(workspace, "links.gate", workspace.weights.arch.heads, workspace.weights.arch.width) {}

void Links::forward(View states, const Sentences& vertices) {
  const Weights& weights = workspace_.weights;
  // The states are not needed again, so they take the positions in place.
  workspace_.ops.add_positions(states, 1, weights.encodings, vertices.positions.data(),
                               {0, vertices.dropout_keys.data(), 0});
  input_.assign(workspace_, states);
  query_.forward(input_, queries_.resize(states.rows, states.columns));
  key_.forward(input_, keys_.resize(states.rows, states.columns));
  gate_.forward(input_, gates_.resize(states.rows, weights.arch.heads));
  if (!workspace_.gradients) return;
  query_gradient_.zeros(states.rows, states.columns);
  key_gradient_.zeros(states.rows, states.columns);
  gate_gradient_.zeros(states.rows, weights.arch.heads);
}

View Links::transitions(Range vertices) {
  const View transitions = transitions_.resize(vertices.count - 1, vertices.count - 1);
  workspace_.ops.link(args_for(vertices), transitions);
  return transitions;
}

void Links::set_gradient(Range vertices, View posteriors, float scale) {
  workspace_.ops.link_backward(args_for(vertices), transitions_.view(), posteriors, scale,
                               without_end(query_gradient_.view(), vertices),
                               without_start(key_gradient_.view(), vertices),
                               without_end(gate_gradient_.view(), vertices));
}

void Links::backward(View gradient) {
  query_.backward(input_, query_gradient_.view(), gradient, true);
  key_.backward(input_, key_gradient_.view(), gradient, true);
  gate_.backward(input_, gate_gradient_.view(), gradient, true);
}

LinkArgs Links::args_for(Range vertices) {
  const size_t heads = workspace_.weights.arch.heads;
  const View queries = without_end(queries_.view(), vertices);
  return {workspace_.attention(queries, without_start(keys_.view(), vertices), {}, Mask::earlier),
          without_end(gates_.view(), vertices),
          reserve(gate_scratch_, round_up(heads, 16) * round_up(queries.rows, 16))};
}

double DagNetwork::loss(const MicroBatch& batch, const LossSettings& settings, Network* teacher,
                        Network* twin, float* const* gradients, bool accumulate) {
  const Architecture& arch = workspace_.weights.arch;
  if (teacher || twin) throw std::invalid_argument("a DAG takes no teacher and no R-Drop");
  for (const uint32_t id : batch.target.ids)
    if (id >= arch.vocab_size) throw std::invalid_argument("a token id is outside the vocabulary");
  workspace_.dropout = settings.dropout;
  workspace_.gradients = gradients;
  workspace_.accumulate = accumulate;
  const View encoder_states = encode(batch);
  Sentences vertices = blank_graphs(arch, batch);

  if (gradients && batch.glancing > 0) {  // Both passes have the same dropout.
    workspace_.gradients = nullptr;
    run_decoder(batch, encoder_states, vertices);
    for_each_pair(batch, vertices, [&](const Pair& pair) {
      if (pair.fits()) glance(pair, batch.glancing, vertices);
    });
    workspace_.gradients = gradients;
  }

  double loss = 0;
  run_decoder(batch, encoder_states, vertices);
  for_each_pair(batch, vertices, [&](const Pair& pair) {
    if (pair.fits()) loss -= lattice_.forward();
    if (gradients) set_gradients(pair, settings.scale);
  });
  if (gradients) backward(batch, vertices);
  return loss;
}

void DagNetwork::run_decoder(const MicroBatch& batch, View encoder_states,
                             const Sentences& vertices) {
  const View x = target_embedding_.forward(vertices);
  for_each_copy(workspace_.weights.arch, vertices, batch.source, [&](size_t vertex, size_t token) {
    workspace_.ops.scale_and_add(1, encoder_states[token], 1, x[vertex], x.columns);
  });
  decode(x, vertices, batch.source);
  links_.forward(x, vertices);
}

// A sentence's gradient needs all its vertices' logits, but only a few sentences' exist at a time.
template <class Use>
void DagNetwork::for_each_pair(const MicroBatch& batch, const Sentences& vertices, Use use) {
  const size_t panel = output_layer_.panel_rows(), total = vertices.tokens();
  size_t longest = 0, computed = 0, passed_on = 0;
  for (const Range graph : vertices.sentences) longest = std::max(longest, graph.count);
  window_ =
      window_memory_.resize(round_up(longest, panel) + panel, workspace_.weights.arch.vocab_size);
  const auto panel_at = [&](size_t first) {
    return rows_of(window_, {first % window_.rows, std::min(panel, total - first)});
  };
  normalizers_.resize(total);
  if (workspace_.gradients) output_layer_.resize_gradient(workspace_.output_gradient, total);

  for (size_t i = 0; i < vertices.sentences.size(); ++i) {
    const Range graph = vertices.sentences[i], target = batch.target.sentences[i];
    const size_t end = graph.first + graph.count;
    while (computed < end) {
      const View logits = panel_at(computed);
      output_layer_.forward(decoder_states_, logits, computed);
      for (size_t row = 0; row < logits.rows; ++row)
        normalizers_[computed++] = workspace_.ops.exponentiate(logits[row], logits.columns);
    }
    const Pair pair{graph, &batch.target.ids[target.first],
                    &batch.target.dropout_keys[target.first], target.count - 1};
    if (pair.fits()) prepare_lattice(pair);
    use(pair);
    while (workspace_.gradients && passed_on < end && std::min(passed_on + panel, total) <= end) {
      output_layer_.set_gradient_rows(workspace_.output_gradient, passed_on, panel_at(passed_on));
      passed_on += panel;
    }
  }
}

void DagNetwork::prepare_lattice(const Pair& pair) {
  lattice_.assign(links_.transitions(pair.vertices), pair.length);
  for (size_t vertex = 1; vertex + 1 < pair.vertices.count; ++vertex) {
    const float* const softmax = softmax_of(pair.vertices.first + vertex);
    const double normalizer = normalizers_[pair.vertices.first + vertex];
    for (size_t piece = 0; piece < pair.length; ++piece)
      lattice_.emission(piece, vertex) = normalizer * softmax[pair.pieces[piece]];
  }
}

// Reveals random pieces at their vertices on the best path: the more it gets wrong, the more.
void DagNetwork::glance(const Pair& pair, float ratio, Sentences& vertices) {
  const std::vector<size_t> path = lattice_.best_path();
  size_t mistakes = 0;
  std::vector<std::pair<uint32_t, size_t>> shuffled;
  for (size_t piece = 0; piece < pair.length; ++piece) {
    mistakes += softmax_of(pair.vertices.first + path[piece])[pair.pieces[piece]] < 1;
    shuffled.emplace_back(hash(pair.keys[piece] + kGlancingSite), piece);
  }
  std::sort(shuffled.begin(), shuffled.end());
  shuffled.resize(std::min(size_t(ratio * float(mistakes) + 0.5f), pair.length));
  for (const auto& [key, piece] : shuffled)
    vertices.ids[pair.vertices.first + path[piece]] = pair.pieces[piece];
}

// A vertex's logits get its softmax times the probability of a visit, less its pieces' posteriors.
void DagNetwork::set_gradients(const Pair& pair, float scale) {
  const size_t pieces = pair.fits() ? pair.length : 0;
  if (pair.fits()) {
    const View posteriors =
        link_posteriors_.resize(pair.vertices.count - 1, pair.vertices.count - 1);
    lattice_.backward(posteriors);
    links_.set_gradient(pair.vertices, posteriors, scale);
  }
  for (size_t vertex = 0; vertex < pair.vertices.count; ++vertex) {
    float* const row = softmax_of(pair.vertices.first + vertex);
    double visits = 0;
    for (size_t piece = 0; piece < pieces; ++piece) visits += lattice_.posterior(piece, vertex);
    const float factor = scale * float(visits) * normalizers_[pair.vertices.first + vertex];
    workspace_.ops.scale_and_add(factor, row, 0, row, window_.columns);
    for (size_t piece = 0; piece < pieces; ++piece)
      row[pair.pieces[piece]] -= scale * float(lattice_.posterior(piece, vertex));
  }
}

void DagNetwork::backward(const MicroBatch& batch, const Sentences& vertices) {
  const View gradient = backward_output_layer(vertices.tokens());
  links_.backward(gradient);
  const View source = backward_decoder(gradient, batch.source.tokens());
  for_each_copy(workspace_.weights.arch, vertices, batch.source, [&](size_t vertex, size_t token) {
    workspace_.ops.scale_and_add(1, gradient[vertex], 1, source[token], source.columns);
  });
  target_embedding_.backward(gradient);
  backward_encoder(source);
}

}  // namespace halfpint::training
