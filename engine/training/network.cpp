#include "network.h"

#include <stdexcept>

namespace halfpint::training {

Network::Network(const Weights& weights, uint32_t first_dropout_site)
    : workspace_(weights, first_dropout_site),
      source_embedding_(workspace_, false),
      target_embedding_(workspace_, /*shifted=*/!weights.arch.is_dag()),
      output_layer_(workspace_, "embedding", weights.arch.vocab_size, weights.arch.width) {
  for (size_t layer = 0; layer < weights.arch.encoder_layers; ++layer) {
    const std::string name = "encoder." + std::to_string(layer);
    encoder_.push_back({{workspace_, name + ".attention"}, {workspace_, name + ".feed_forward"}});
  }
  const Mask mask = weights.arch.is_dag() ? Mask::none : Mask::later;
  for (size_t layer = 0; layer < weights.arch.decoder_layers; ++layer) {
    const std::string name = "decoder." + std::to_string(layer);
    using History = decltype(DecoderLayer::history);
    decoder_.push_back({weights.arch.ssru ? History(Ssru(workspace_, name + ".history"))
                                          : History(Attention(workspace_, name + ".history", mask)),
                        {workspace_, name + ".context"},
                        {workspace_, name + ".feed_forward"}});
  }
}

double Network::loss(const MicroBatch& batch, const LossSettings& settings, Network* teacher,
                     Network* twin, float* const* gradients, bool accumulate) {
  const size_t tokens = batch.target.tokens();
  if (teacher && batch.teacher_weights.size() != tokens)
    throw std::invalid_argument("each target token needs a teacher weight");
  for (const Sentences* side : {&batch.source, &batch.target})
    if (settings.guided_alignment && side->alignment_groups.size() != side->tokens())
      throw std::invalid_argument("each token needs an alignment group");
  const auto passes = twin ? std::vector{this, twin} : std::vector{this};
  const float pass_weight = 1.0f / float(passes.size()), divergence_weight = settings.r_drop / 4;
  double loss = 0;
  for (Network* pass : passes) {
    Workspace& workspace = pass->workspace_;
    workspace.dropout = settings.dropout;
    workspace.gradients = gradients;
    workspace.accumulate = accumulate || pass == twin;
    Attention& guided = pass->decoder_.back().context;
    guided.guide(pass_weight * settings.guided_alignment * settings.scale);
    pass->forward(batch);
    loss += pass_weight * settings.guided_alignment * guided.alignment_loss();
    if (gradients) pass->output_layer_.resize_gradient(workspace.output_gradient, tokens);
  }
  if (teacher) teacher->forward(batch);

  // The logits are by far the largest activation. Only a panel of them exists at a time, but their
  // gradient is kept whole, packed for the two GEMMs of the backward pass.
  for_each_range(tokens, output_layer_.panel_rows(), [&](Range rows) {
    for (Network* pass : passes) pass->logits(rows);
    if (twin)
      loss += divergence_weight * divergence_from(*twin, divergence_weight * settings.scale);
    for (Network* pass : passes) {
      loss += pass_weight * pass->cross_entropy(batch, rows, settings.label_smoothing,
                                                pass_weight * settings.scale, teacher);
      const View panel = pass->workspace_.panel.view();
      for (size_t row = 0; twin && row < rows.count; ++row)
        workspace_.ops.scale_and_add(1, pass->divergence_gradient_.view()[row], 1, panel[row],
                                     panel.columns);
      if (gradients)
        pass->output_layer_.set_gradient_rows(pass->workspace_.output_gradient, rows.first, panel);
    }
  });
  for (Network* pass : passes)
    if (gradients) pass->backward(batch);
  return loss;
}

// Returns the symmetric KL divergence of the two panels of logits. Each network keeps its gradient.
double Network::divergence_from(Network& twin, float scale) {
  const View panel = workspace_.panel.view(), twin_panel = twin.workspace_.panel.view();
  const View gradient = divergence_gradient_.resize(panel.rows, panel.columns);
  const View twin_gradient = twin.divergence_gradient_.resize(panel.rows, panel.columns);
  double divergence = 0;
  for (size_t row = 0; row < panel.rows; ++row)
    divergence += workspace_.ops.symmetric_kl(panel[row], twin_panel[row], panel.columns, scale,
                                              gradient[row], twin_gradient[row]);
  return divergence;
}

// Returns the loss of the panel of logits, and replaces them by their gradient.
double Network::cross_entropy(const MicroBatch& batch, Range rows, float label_smoothing,
                              float scale, Network* teacher) {
  const View panel = workspace_.panel.view(),
             teacher_panel = teacher ? teacher->logits(rows) : View{};
  double loss = 0;
  for (size_t row = 0, token = rows.first; row < rows.count; ++row, ++token) {
    const Target target{batch.target.ids[token], label_smoothing, teacher_panel[row],
                        teacher ? batch.teacher_weights[token] : 0};
    loss += workspace_.ops.cross_entropy(panel[row], panel.columns, target, scale);
  }
  return loss;
}

void Network::forward(const MicroBatch& batch) {
  encode(batch);
  decode(target_embedding_.forward(batch.target), batch.target, batch.source);
}

View Network::encode(const MicroBatch& batch) {
  const View source = source_embedding_.forward(batch.source);
  for (EncoderLayer& layer : encoder_) {
    layer.attention.forward(source, batch.source);
    layer.feed_forward.forward(source, batch.source);
  }
  encoder_states_.assign(workspace_, source);
  return source;
}

void Network::decode(View x, const Sentences& target, const Sentences& source) {
  for (DecoderLayer& layer : decoder_) {
    std::visit([&](auto& history) { history.forward(x, target); }, layer.history);
    layer.context.forward(x, target, {encoder_states_, source});
    layer.feed_forward.forward(x, target);
  }
  decoder_states_.assign(workspace_, x);
}

View Network::logits(Range rows) {
  const View panel = workspace_.panel.resize(rows.count, workspace_.weights.arch.vocab_size);
  output_layer_.forward(decoder_states_, panel, rows.first);
  return panel;
}

void Network::backward(const MicroBatch& batch) {
  const View target = backward_output_layer(batch.target.tokens());
  const View source = backward_decoder(target, batch.source.tokens());
  target_embedding_.backward(target);
  backward_encoder(source);
}

// This comes first, as it may overwrite the table's gradient, which the embeddings add to.
View Network::backward_output_layer(size_t target_rows) {
  const View gradient = target_gradient_.resize(target_rows, workspace_.weights.arch.width);
  output_layer_.backward_weights(decoder_states_, workspace_.output_gradient);
  output_layer_.backward_input(workspace_.output_gradient, gradient, false);
  return gradient;
}

View Network::backward_decoder(View gradient, size_t source_rows) {
  const View source = source_gradient_.zeros(source_rows, gradient.columns);
  for (auto layer = decoder_.rbegin(); layer != decoder_.rend(); ++layer) {
    layer->feed_forward.backward(gradient);
    layer->context.backward(gradient, source);
    std::visit([&](auto& history) { history.backward(gradient); }, layer->history);
  }
  return source;
}

void Network::backward_encoder(View gradient) {
  for (auto layer = encoder_.rbegin(); layer != encoder_.rend(); ++layer) {
    layer->feed_forward.backward(gradient);
    layer->attention.backward(gradient);
  }
  source_embedding_.backward(gradient);
}

}  // namespace halfpint::training
