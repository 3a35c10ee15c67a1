// A described model's forward pass, statement for statement as `transformers` has it. A layer makes
// its weights when it runs, which it does once.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "describe/split.h"
#include "describe/tape.h"
#include "wavecast/description.h"

namespace wavecast::eager {

/// In the order of `Transformer::modules`.
enum class Projection : std::uint8_t { kQuery, kKey, kValue, kOutput, kGate, kUp, kDown };
inline constexpr std::size_t kProjections = 7;

/// The projections that have an adapter. Throws InputError for a target that the model lacks.
std::bitset<kProjections> adapted_projections(const Description& description);

class Model {
 public:
  /// `description` is one GPU's share, and has its length. Both must outlive this object.
  Model(const Description& description, Tape& tape)
      : model_(description.model),
        recipe_(description.recipe),
        batch_(description.batch),
        length_(description.recipe.seq_len.value()),
        weights_(description.weights),
        input_gradients_(description.input_gradients),
        adapted_(adapted_projections(description)),
        split_(description.split),
        exchanges_(description.split),
        tape_(tape) {}

  Tensor loss();

 private:
  /// What all layers of one kind, with a window or without, know of the tokens' positions.
  struct Positions {
    bool windowed = false;
    Tensor mask;  ///< Empty where attention needs none.
    Tensor cos;
    Tensor sin;
  };

  // In model.cpp.
  Tensor embed(const Tensor& table, const Tensor& tokens);
  Tensor received();
  Tensor run_layers(Tensor x);
  Tensor block(const Tensor& x, std::int64_t layer, const Positions& positions);
  Tensor norm(const Tensor& x);
  Tensor head_loss(Tensor x, const Tensor& table, const Tensor& tokens);

  // In positions.cpp.
  Tensor token_positions(const Tensor& tokens);
  std::array<Positions, 2> positions(DType dtype);  ///< Without a window, and with one.
  void add_angles(Positions& positions, DType dtype);
  Tensor causal_mask(bool windowed, DType dtype);
  void rotate(Tensor& query, Tensor& key, const Positions& positions) const;

  // In attention.cpp.
  Tensor self_attention(const Tensor& x, const Positions& positions);
  std::array<Tensor, 3> queries_keys_values(const Tensor& x);
  Tensor attend(const Tensor& query, Tensor key, Tensor value, const Positions& positions);

  // In mlp.cpp.
  Tensor feed_forward(const Tensor& x, std::int64_t layer);
  Tensor mlp(const Tensor& x, std::int64_t inner);
  Tensor activate(const Tensor& x);
  Tensor gate_halves(const Tensor& both);

  // In experts.cpp.
  Tensor experts(const Tensor& tokens);

  // In projections.cpp.
  Tensor weight(Shape shape);
  Tensor dense(const Tensor& x, std::int64_t outputs, bool bias);
  Tensor quantized(const Tensor& x, std::int64_t outputs, bool bias);
  Tensor project(Projection projection, const Tensor& x, std::int64_t outputs, bool bias);

  const Transformer& model_;
  const Recipe& recipe_;
  std::int64_t batch_;
  std::int64_t length_;
  DType weights_;
  bool input_gradients_;
  std::bitset<kProjections> adapted_;
  Split split_;
  Exchanges exchanges_;
  Tape& tape_;
};

/// Whether `Model` knows an activation of transformers by this name.
bool is_known_activation(std::string_view name);

}  // namespace wavecast::eager
