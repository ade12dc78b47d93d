#include "hetra/simulator.hpp"

#include "core/checks.hpp"
#include "mixed/prediction/drawing.hpp"

namespace hetra::diffs {

struct Simulator::State : Drawing {
  using Drawing::Drawing;

  /// Calls `use` with each replicate in turn. It draws few at once, since they are wanted on the host.
  template <class Use>
  void draw_all(const Context& context, Index replicates, std::uint64_t seed, const Use& use) const {
    constexpr Index kCellsAtOnce = 1 << 17;
    require(replicates >= 1, "there must be at least one replicate");
    const Job job(context, {});
    const Batches batches(*this, job, seed);
    const Index most = std::max<Index>(context.threads(), kCellsAtOnce / (1 + rows()));
    for (Index first = 0; first < replicates; first += most) {
      context.pulse("simulating", static_cast<double>(first) / static_cast<double>(replicates));
      const Index count = std::min(most, replicates - first);
      const auto drawn = batches.draw(first, count).to_host();
      for (Index k = 0; k < count; ++k) use(std::span(drawn).subspan(k * rows(), rows()));
    }
  }
};

Simulator::Simulator(Model model, bool keeps_effects)
    : state_(std::make_unique<State>(std::move(model), keeps_effects)) {}
Simulator::Simulator(Simulator&&) noexcept = default;
Simulator& Simulator::operator=(Simulator&&) noexcept = default;
Simulator::~Simulator() = default;

void Simulator::add(const std::string& domain, std::span<const double> terms, const RowDetails& details) {
  state_->add(domain, terms, details);
}

Matrix Simulator::draw(const Context& context, Index replicates, std::uint64_t seed) const {
  const Index count = state_->rows();
  context.require_memory(size_product(replicates, count, 2 * sizeof(double)), "the simulated responses",
                         "draw fewer replicates");
  Matrix all(0, count);
  state_->draw_all(context, replicates, seed, [&](std::span<const double> own) { all.append_row(own); });
  return all;
}

std::vector<double> Simulator::residuals(const Context& context, std::span<const double> responses,
                                         Index replicates, std::uint64_t seed) const {
  require(std::ssize(responses) == state_->rows(), "each row needs its response");
  std::vector<double> below(responses.size());
  std::vector<double> ties(responses.size(), 1);  // the response itself is one
  const bool has_trials = traits_of(state_->model().family).has_trials;
  state_->draw_all(context, replicates, seed, [&](std::span<const double> own) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      // A table may round a share of successes.
      const double near = has_trials ? 0.49 / state_->trials(static_cast<Index>(i)) : 0;
      ties[i] += static_cast<double>(std::abs(own[i] - responses[i]) <= near);
      below[i] += static_cast<double>(own[i] < responses[i] - near);
    }
  });
  Random random = random_stream(seed, 0);
  for (std::size_t i = 0; i < below.size(); ++i)
    below[i] = std::isnan(responses[i])
                   ? NAN
                   : (below[i] + ties[i] * uniform(random)) / static_cast<double>(replicates + 1);
  return below;
}

}  // namespace hetra::diffs
