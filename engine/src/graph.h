// Runs a Directed Acyclic Transformer on one sentence. It mirrors models/dag.py.
#pragma once

#include <deque>

#include "halfpint/dag_search.h"
#include "output_layer.h"
#include "token_states.h"

namespace halfpint {

// A vertex's best piece. Until that is known, `log_probability` is its upper bound.
struct Emission {
  int32_t token = kEos;
  float log_probability = 0;
  bool is_known = false;
};

// Vertex 0 is the start, which emits nothing. The last vertex is the end, which emits EOS.
class Graph {
 public:
  enum class Emissions { on_demand, all, forced };  // The last uses no shortlist.

  Graph(const Dag& dag, const Poll& poll) : model_(dag.model), threads_(dag.threads), poll_(poll) {}

  // Runs the encoder and the decoder. It reuses the memory of the last sentence.
  void build(const Ids& source, Emissions emissions);

  size_t end() const { return emissions_.size() - 1; }

  // Returns the log-probabilities of the links from a vertex, indexed by the later vertices.
  const float* links(size_t from);

  const Emission& emission(size_t vertex) const { return emissions_[vertex]; }
  // Makes these inner vertices' emissions known.
  void emit(const std::vector<size_t>& vertices) { emit(vertices, parts_.front()); }

  // Returns the probability that each vertex emits each token, as [token][vertex].
  std::vector<double> emission_probabilities(const Ids& tokens);

 private:
  // The share of the source's tokens, and then of the vertices, that a thread works on at a time.
  struct Part {
    explicit Part(const Model& model)
        : source(model), vertices(model), scratch(model), cross_kv(model.decoder.size()) {}

    TokenStates source, vertices, scratch;
    KeysAndValues self_kv[2];  // Other parts read one layer's while it writes the next layer's.
    std::vector<KeysAndValues> cross_kv;
    KVCache cache;
    Activations queries, keys, gates, logits;
  };
  // Where the parts have put a vertex's results.
  struct Vertex {
    const float *state, *query, *gates;
  };

  size_t count_parts(size_t vertices) const;
  // Phase 0 embeds. Each later one runs a layer, and prepares the next layer's keys and values.
  void encode(const Ids& source, size_t phase, size_t index);
  void decode(size_t phase, size_t index);
  void finish(size_t index, bool emit_all);

  template <class KVOfPart>
  void attend(TokenStates& states, const Attention& sublayer, Part& part, KVOfPart kv_of_part);
  // Calls `use(vertex, logits)` for each of the vertices.
  template <class Use>
  void for_each_logits(const std::vector<size_t>& vertices, Part& part, Use use);
  void emit(const std::vector<size_t>& vertices, Part& part);

  const Model& model_;
  const size_t threads_;
  const Poll& poll_;
  std::optional<OutputLayer> output_;
  std::deque<Part> parts_;  // They point into themselves, so they must not move.
  size_t part_count_ = 0;

  std::vector<const float*> encoder_states_, link_keys_;
  std::vector<Vertex> vertices_;
  std::vector<Emission> emissions_;
  std::vector<bool> has_links_;
  Activations links_, scores_;
};

}  // namespace halfpint
