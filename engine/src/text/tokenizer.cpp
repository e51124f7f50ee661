#include "tokenizer.h"

#include <google/protobuf/stubs/logging.h>
#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "normalization_rules.h"

namespace halfpint {
namespace {

using Proto = sentencepiece::ModelProto;

constexpr size_t kMaxPieceBytes = 512;  // Building SentencePiece's trie recurses for each byte.

// SentencePiece has room for 64 user-defined pieces that are prefixes of one text. No more than 32
// can have up to 32 bytes, so it suffices to limit the longer ones.
bool are_sound_pieces(const Proto& proto) {
  size_t long_symbols = 0;
  for (const Proto::SentencePiece& piece : proto.pieces()) {
    if (piece.piece().size() > kMaxPieceBytes) return false;
    long_symbols += piece.type() == Proto::SentencePiece::USER_DEFINED && piece.piece().size() > 32;
  }
  return long_symbols <= 32;
}

// This is the engine's own copy of SentencePiece, so a program's other copy still logs.
void silence_logs() {
  [[maybe_unused]] static const bool is_silent = [] {
    sentencepiece::SetMinLogLevel(INT_MAX);
    google::protobuf::SetLogHandler(nullptr);
    return true;
  }();
}

}  // namespace

Tokenizer::Tokenizer(std::string_view serialized)
    : processor_(std::make_unique<sentencepiece::SentencePieceProcessor>()) {
  silence_logs();
  auto proto = std::make_unique<Proto>();
  const bool is_sound = !serialized.empty() && serialized.size() <= INT_MAX &&
                        proto->ParseFromArray(serialized.data(), int(serialized.size())) &&
                        are_sound_rules(proto->normalizer_spec().precompiled_charsmap()) &&
                        are_sound_rules(proto->denormalizer_spec().precompiled_charsmap()) &&
                        are_sound_pieces(*proto);
  proto->clear_self_test_data();
  if (!is_sound || !processor_->Load(std::move(proto)).ok())
    throw std::invalid_argument("its vocabulary is unreadable");
}

Tokenizer::~Tokenizer() = default;

size_t Tokenizer::size() const { return size_t(processor_->GetPieceSize()); }
const std::string& Tokenizer::piece(int32_t id) const { return processor_->IdToPiece(id); }
int32_t Tokenizer::id_of(std::string_view piece) const { return processor_->PieceToId(piece); }

Ids Tokenizer::encode(std::string_view text) const {
  Ids ids;
  if (!processor_->Encode(text, &ids).ok())
    throw std::runtime_error("the model's vocabulary cannot tokenize this text.");
  return ids;
}

std::string Tokenizer::decode(const Ids& ids) const {
  // Joining the pieces is several times as fast, but only SentencePiece knows its special ones.
  std::string text;
  for (const int32_t id : ids) {
    if (piece(id).front() == '<') return processor_->DecodeIds(ids);
    text += piece(id);
  }
  replace_all(text, kWordStart, " ");
  return text;
}

bool Tokenizer::knows(std::string_view text) const {
  const Ids ids = encode(text);
  return std::none_of(ids.begin(), ids.end(),
                      [&](int32_t id) { return id == kUnknown || processor_->IsByte(id); });
}

}  // namespace halfpint
