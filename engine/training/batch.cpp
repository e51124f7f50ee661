#include "batch.h"

#include <numeric>
#include <stdexcept>

#include "hash.h"

namespace halfpint::training {

Sentences::Sentences(std::vector<uint32_t> token_ids, const std::vector<uint32_t>& lengths,
                     const std::vector<uint32_t>& pairs, uint32_t dropout_seed)
    : ids(std::move(token_ids)) {
  if (lengths.empty() || lengths.size() != pairs.size() ||
      std::count(lengths.begin(), lengths.end(), 0) ||
      std::accumulate(lengths.begin(), lengths.end(), size_t{0}) != ids.size())
    throw std::invalid_argument("the sentences' lengths do not match their ids");
  for (size_t sentence = 0; sentence < lengths.size(); ++sentence) {
    sentences.push_back({positions.size(), lengths[sentence]});
    const uint32_t sentence_key = hash(dropout_seed + pairs[sentence]);
    for (uint32_t position = 0; position < lengths[sentence]; ++position) {
      positions.push_back(position);
      dropout_keys.push_back(hash(sentence_key + position));
    }
  }
}

}  // namespace halfpint::training
