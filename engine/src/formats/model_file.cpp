#include "model_file.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "tensor_file.h"
#include "vocabulary.h"

namespace halfpint {
namespace {

using nlohmann::json;

constexpr size_t kMaxVocabSize = 65'536, kMaxListedLanguages = 8;
constexpr char kUndetermined[] = "und", kMultiple[] = "mul";

// Returns whether a key has the second of its two possible values. The first is its default.
bool is_second(const json& section, const char* key, const char* first, const char* second) {
  const std::string value = section.value(key, first);
  if (value != first && value != second) throw std::invalid_argument("unknown " + std::string(key));
  return value == second;
}

Architecture parse_architecture(const json& fields) {
  const Architecture arch{to_size(fields.at("vocab_size"), kMaxVocabSize),
                          to_size(fields.at("width")),
                          to_size(fields.at("heads")),
                          to_size(fields.at("feed_forward")),
                          to_size(fields.at("encoder_layers")),
                          to_size(fields.at("decoder_layers")),
                          is_second(fields, "decoder", "attention", "ssru"),
                          is_second(fields, "activation", "relu", "swish"),
                          is_second(fields, "positions", "marian", "transformers"),
                          is_second(fields, "source_embedding", "tied", "separate"),
                          is_second(fields, "start", "zero", "learned"),
                          to_size(fields.value("upsample", json(0u)))};
  if (is_second(fields, "type", "transformer", "dag") != arch.is_dag())
    throw std::invalid_argument("impossible architecture");
  return arch;
}

Model build_model(const TensorFile& file, const LoadOptions& options) {
  const json& header = file.header;
  const Architecture arch = parse_architecture(header.at("architecture"));
  std::optional<Shortlist> shortlist;
  if (header.contains("shortlist_first") && options.use_shortlist)
    shortlist.emplace(arch.vocab_size, to_size(header.at("shortlist_first")),
                      file.tensors.read<uint32_t>("shortlist.offsets"),
                      file.tensors.read<uint16_t>("shortlist.targets"));
  const bool is_binarized = header.at("kind") == "int8" || header.at("kind") == "int4";
  return Model(arch, file.tensors,
               is_second(header, "scales", "row", "tensor") ? Scales::per_tensor : Scales::per_row,
               std::move(shortlist),
               options.dtype.value_or(is_binarized ? Dtype::int8 : Dtype::fp32), options.kernel);
}

// Runs `load`, and rewords any exception for the user of the file that has this name.
template <class Load>
auto with_file_errors(const std::string& name, Load load) {
  const auto damaged = [&](const std::string& reason) {
    return std::runtime_error(name + " is damaged: " + reason +
                              ". Use a whole copy of a model that halfpint wrote, such as "
                              "model.int8.safetensors.");
  };
  try {
    return load();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const UnsupportedFile& error) {
    throw std::runtime_error(name + " " + error.what());
  } catch (const std::system_error& error) {
    throw std::runtime_error(name + " cannot be read: " + error.code().message() +
                             ". Give the path of a halfpint model file.");
  } catch (const json::exception&) {
    throw damaged("its header is unreadable");
  } catch (const std::exception& error) {
    throw damaged(error.what());
  }
}

std::string read_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  const auto require = [](bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
  };
  const auto read_start = [&](size_t count) {
    std::string bytes(count, '\0');
    require(std::fseek(file.get(), 0, SEEK_SET) == 0);
    bytes.resize(std::fread(bytes.data(), 1, count, file.get()));
    require(!std::ferror(file.get()));
    return bytes;
  };
  require(file != nullptr);
  const std::string start = read_start(sizeof(uint64_t));
  require(std::fseek(file.get(), 0, SEEK_END) == 0);
  const auto size = size_t(std::ftell(file.get()));
  table_size(start, size);  // A large file of another kind is refused before it is read.
  return read_start(size);
}

// Returns `de` for `de-AT` or `de_DE`.
std::string base_language(const std::string& code) {
  return code.substr(0, code.find_first_of("-_"));
}

}  // namespace

std::unique_ptr<LoadedModel> LoadedModel::from_path(const std::string& path,
                                                    const LoadOptions& options) {
  return from_bytes(with_file_errors(path, [&] { return read_file(path); }), options, path);
}

std::unique_ptr<LoadedModel> LoadedModel::from_bytes(std::string_view bytes,
                                                     const LoadOptions& options,
                                                     const std::string& name) {
  return with_file_errors(name, [&] {
    return std::unique_ptr<LoadedModel>(new LoadedModel(TensorFile(bytes), options));
  });
}

LoadedModel::LoadedModel(const TensorFile& file, const LoadOptions& options)
    : source_language(file.header.at("languages").at("source").get<std::string>()),
      target_language(file.header.at("languages").at("target").get<std::string>()),
      model_(build_model(file, options)) {
  const std::vector<uint8_t> serialized = file.tensors.read<uint8_t>("vocabulary");
  const VocabularyParts parts =
      split_vocabulary({reinterpret_cast<const char*>(serialized.data()), serialized.size()});
  translator_.emplace(std::vector<const Model*>{&model_}, parts.source, parts.target);

  const Tokenizer& tokenizer = translator_->source_tokenizer();
  if (!parts.tag.empty()) source_prefix_ = {tokenizer.id_of(parts.tag)};
  if (source_prefix_ == Ids{kUnknown})
    throw std::invalid_argument("the parts of its vocabulary do not fit each other");
  for (int32_t id = 0; target_language == kMultiple && size_t(id) < tokenizer.size(); ++id)
    if (const std::string& piece = tokenizer.piece(id);
        piece.size() > 4 && starts_with(piece, ">>") && ends_with(piece, "<<"))
      target_tags_[piece.substr(2, piece.size() - 4)] = id;
}

Target LoadedModel::target_for(const std::string& language) const {
  if (target_tags_.empty()) {
    const bool is_unknown = target_language == kUndetermined || target_language == kMultiple;
    if (language.empty() || is_unknown || base_language(language) == base_language(target_language))
      return {target_language, source_prefix_};
    throw std::invalid_argument("the model does not translate into " + language + ", but into " +
                                target_language + ".");
  }
  for (const std::string& code : {language, base_language(language)})
    if (const auto tag = target_tags_.find(code); tag != target_tags_.end())
      return {code, {tag->second}};

  std::string codes;
  size_t listed = 0;
  for (const auto& [code, id] : target_tags_)
    if (listed++ < kMaxListedLanguages) codes += (codes.empty() ? "" : ", ") + code;
  throw std::invalid_argument(
      (language.empty() ? "the model has several target languages"
                        : "the model does not translate into " + language) +
      ". Choose one, with halfpint_translate_to or in JavaScript with `to`: " + codes +
      (listed > kMaxListedLanguages ? ", and others." : "."));
}

}  // namespace halfpint
