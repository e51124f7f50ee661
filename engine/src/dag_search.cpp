#include "halfpint/dag_search.h"

#include <numeric>

#include "checks.h"
#include "graph.h"

namespace halfpint {
namespace {

using Path = std::vector<size_t>;  // Its inner vertices.

// Returns the pieces of a path. Its score counts the link to the end as the token EOS.
Hypothesis hypothesis_of(Graph& graph, const Path& path) {
  Ids ids;
  double score = 0;
  size_t from = 0;
  for (const size_t vertex : path) {
    ids.push_back(graph.emission(vertex).token);
    score += graph.links(from)[vertex] + graph.emission(vertex).log_probability;
    from = vertex;
  }
  score += graph.links(from)[graph.end()];
  return {ids, score / double(path.size() + 1)};
}

Path follow_best_links(Graph& graph, size_t max_length) {
  Path path;
  for (size_t from = 0; path.size() < max_length;) {
    const float* links = graph.links(from);
    const auto score = [&](size_t to) { return links[to] + graph.emission(to).log_probability; };
    const size_t last = from ? graph.end() : graph.end() - 1;  // No translation is empty.
    size_t best = from + 1;
    for (size_t to = from + 2; to <= last; ++to)
      if (score(to) > score(best)) best = to;
    if (best == graph.end()) break;
    path.push_back(from = best);
  }
  return path;
}

// The output layer is the largest GEMM, and most vertices lie on no likely path. So this assumes
// that a vertex is certain of its piece, and computes only the emissions on the path that results.
// Once a path has only known emissions, it is the one that knowing them all would give.
Path lookahead_path(Graph& graph, size_t max_length, const Poll& poll) {
  while (true) {
    const Path path = follow_best_links(graph, max_length);
    Path unknown;
    for (const size_t vertex : path)
      if (!graph.emission(vertex).is_known) unknown.push_back(vertex);
    if (unknown.empty()) return path;
    graph.emit(unknown);
    poll();
  }
}

// Holds the score of the best path of each length to each inner vertex.
class ViterbiTable {
 public:
  ViterbiTable(Graph& graph, size_t max_length, const Poll& poll) : graph_(graph) {
    const size_t end = graph.end();
    scores_.resize(max_length + 1, end);
    std::fill_n(scores_[0], scores_.count() * scores_.stride(), -INFINITY);
    scores_[0][0] = 0;
    for (size_t length = 1; length <= max_length; ++length) {
      float* const row = scores_[length];
      for (size_t from = length - 1; from < (length == 1 ? 1 : end); ++from) {
        const float *links = graph.links(from), earlier = scores_[length - 1][from];
        for (size_t to = from + 1; to < end; ++to) row[to] = std::max(row[to], earlier + links[to]);
      }
      for (size_t to = length; to < end; ++to) row[to] += graph.emission(to).log_probability;
      poll();
    }
  }

  // Returns the last vertex of the best path of this length that goes on to `to`, with its score.
  std::pair<size_t, float> best_before(size_t length, size_t to) const {
    std::pair<size_t, float> best{length, -INFINITY};
    for (size_t from = length; from < to; ++from)
      if (const float score = scores_[length][from] + graph_.links(from)[to]; score > best.second)
        best = {from, score};
    return best;
  }

  Path best_path(size_t length) const {
    Path path(length);
    for (size_t to = graph_.end(); length; --length)
      path[length - 1] = to = best_before(length, to).first;
    return path;
  }

 private:
  Graph& graph_;
  Activations scores_;
};

std::vector<Hypothesis> best_of_each_length(Graph& graph, size_t max_length, size_t count,
                                            const Poll& poll) {
  max_length = std::clamp<size_t>(max_length, 1, graph.end() - 1);
  const ViterbiTable table(graph, max_length, poll);
  std::vector<std::pair<float, size_t>> costs;  // The best first, and then the shortest.
  for (size_t length = 1; length <= max_length; ++length)
    costs.emplace_back(-table.best_before(length, graph.end()).second / float(length + 1), length);
  std::sort(costs.begin(), costs.end());
  costs.resize(std::min(count, costs.size()));

  std::vector<Hypothesis> hypotheses;
  for (const auto& cost : costs)
    hypotheses.push_back(hypothesis_of(graph, table.best_path(cost.second)));
  return hypotheses;
}

// Runs the forward algorithm. Each step's normalizer is its token's conditional probability.
std::vector<float> force_decode(Graph& graph, const Ids& target, size_t vocab_size,
                                const Poll& poll) {
  const size_t size = graph.end() + 1;
  const std::vector<double> emissions = graph.emission_probabilities(target);
  std::vector<double> transitions(size * size), visits(size), next(size);
  for (size_t from = 0; from + 1 < size; ++from)
    for (size_t to = from + 1; to < size; ++to)
      transitions[from * size + to] = std::exp(double(graph.links(from)[to]));

  std::vector<float> log_probs;
  visits[0] = 1;
  for (size_t t = 0; t < target.size(); ++t) {
    std::fill(next.begin(), next.end(), 0.0);
    for (size_t from = 0; from < size; ++from)
      for (size_t to = from + 1; to < size; ++to)
        next[to] += visits[from] * transitions[from * size + to];
    for (size_t to = 0; to < size; ++to) next[to] *= emissions[t * size + to];
    const double total = std::accumulate(next.begin(), next.end(), 0.0);
    for (size_t to = 0; total > 0 && to < size; ++to) visits[to] = next[to] / total;
    log_probs.push_back(float(std::log(total > 0 ? total : 1 / double(vocab_size))));
    poll();
  }
  return log_probs;
}

// Builds each source's graph, and returns the results of `search(graph, sentence)`.
template <class Search>
auto search_each(const Dag& dag, const std::vector<Ids>& sources, Graph::Emissions emissions,
                 const Poll& poll, Search search) {
  Graph graph(dag, poll);
  std::vector<decltype(search(graph, 0))> results;
  for (size_t sentence = 0; sentence < sources.size(); ++sentence) {
    graph.build(sources[sentence], emissions);
    results.push_back(search(graph, sentence));
  }
  return results;
}

}  // namespace

Dag::Dag(const Model& model, size_t threads) : model(model), threads(threads) {
  if (!model.arch.is_dag()) throw std::invalid_argument("the model is no DAG");
}

std::vector<Hypothesis> lookahead(const Dag& dag, const std::vector<Ids>& sources,
                                  const std::vector<size_t>& max_lengths, bool scores,
                                  const Poll& poll) {
  check_ids(dag.model, sources, max_lengths.size());
  const auto search = [&](Graph& graph, size_t sentence) {
    Hypothesis best = hypothesis_of(graph, lookahead_path(graph, max_lengths[sentence], poll));
    if (!scores) best.second = NAN;
    return best;
  };
  return search_each(dag, sources, Graph::Emissions::on_demand, poll, search);
}

std::vector<std::vector<Hypothesis>> joint_viterbi(const Dag& dag, const std::vector<Ids>& sources,
                                                   const std::vector<size_t>& max_lengths,
                                                   size_t count, const Poll& poll) {
  check_ids(dag.model, sources, max_lengths.size());
  return search_each(dag, sources, Graph::Emissions::all, poll, [&](Graph& graph, size_t sentence) {
    return best_of_each_length(graph, max_lengths[sentence], count, poll);
  });
}

std::vector<std::vector<float>> prefix_log_probabilities(const Dag& dag,
                                                         const std::vector<Ids>& sources,
                                                         const std::vector<Ids>& targets,
                                                         const Poll& poll) {
  check_ids(dag.model, sources, targets.size());
  check_ids(dag.model, targets, sources.size());
  const auto search = [&](Graph& graph, size_t sentence) {
    return force_decode(graph, targets[sentence], dag.model.arch.vocab_size, poll);
  };
  return search_each(dag, sources, Graph::Emissions::forced, poll, search);
}

}  // namespace halfpint
