// Defines the Transformer's sublayers, each with its backward pass. They mirror models/layers.py.
//
// `forward` turns `x` into the sublayer's output in place, and saves what `backward` needs.
// `backward` turns the gradient of that output into the gradient of `x`, in place too.
#pragma once

#include "linear.h"

namespace halfpint::training {

// Ends a sublayer: dropout on its branch, the residual connection, and layer normalization.
class AddAndNorm {
 public:
  AddAndNorm(Workspace& workspace, const std::string& sublayer);

  void forward(View x, View branch, const Sentences& sentences);
  View backward(View gradient);  // Returns the branch's gradient.

 private:
  Workspace& workspace_;
  const Parameter &gain_, &bias_;
  const uint32_t site_;
  NormArgs args_;
  Matrix normalized_;
  Buffer<float> inverse_stddevs_;
};

class FeedForward {
 public:
  FeedForward(Workspace& workspace, const std::string& name);

  void forward(View x, const Sentences& sentences);
  void backward(View gradient);

 private:
  uint16_t* mask_of(size_t row) { return relu_mask_.data() + row * mask_stride_; }

  Workspace& workspace_;
  Linear expand_, contract_;
  AddAndNorm norm_;
  LinearInput input_, hidden_;
  const size_t mask_stride_;
  Buffer<uint16_t> relu_mask_;  // For ReLU.
  Matrix derivatives_;          // For swish.
};

// The sentences that attention reads its keys and values from.
struct Memory {
  const LinearInput& states;
  const Sentences& sentences;
};

class Attention {
 public:
  Attention(Workspace& workspace, const std::string& name, Mask mask = Mask::none);

  // These are self-attention.
  void forward(View x, const Sentences& sentences) { forward(x, sentences, {input_, sentences}); }
  void backward(View gradient) { backward(gradient, gradient); }

  void forward(View x, const Sentences& sentences, Memory memory);
  void backward(View gradient, View memory_gradient);  // Adds to `memory_gradient`.

  // Guides the first head by the sentences' alignment groups, unless the gradient's `scale` is 0.
  void guide(float scale) { guide_scale_ = scale; }
  double alignment_loss() const { return alignment_loss_; }  // Of the last forward pass.

 private:
  AttentionArgs args_for(size_t sentence) const;

  Workspace& workspace_;
  const Mask mask_;
  Linear query_, key_, value_, output_;
  AddAndNorm norm_;
  LinearInput input_, attended_;
  Matrix queries_, keys_, values_;
  const LinearInput* memory_ = nullptr;
  const Sentences *query_sentences_ = nullptr, *key_sentences_ = nullptr;
  float guide_scale_ = 0;
  double alignment_loss_ = 0;
};

class Ssru {
 public:
  Ssru(Workspace& workspace, const std::string& name);

  void forward(View x, const Sentences& sentences);
  void backward(View gradient);

 private:
  Workspace& workspace_;
  Linear candidate_, gate_;
  AddAndNorm norm_;
  LinearInput input_;
  Matrix candidates_, gates_, states_;
  const Sentences* sentences_ = nullptr;
};

// Looks up tokens, and adds their positions. A decoder's input is `shifted`: each token gets the
// embedding of the one before it, and the first gets zeros.
class Embedding {
 public:
  Embedding(Workspace& workspace, bool shifted);

  View forward(const Sentences& sentences);
  void backward(View gradient);

 private:
  static constexpr size_t kNoToken = SIZE_MAX;
  size_t token_at(size_t row) const;
  Dropout dropout() const { return {workspace_.dropout, sentences_->dropout_keys.data(), site_}; }

  Workspace& workspace_;
  const Parameter& table_;
  const bool shifted_;
  const uint32_t site_;
  const float scale_;
  Matrix output_;
  const Sentences* sentences_ = nullptr;
};

}  // namespace halfpint::training
