#include "diffs/mixture_likelihood.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/staging.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

using backend::likelihood_size;
using backend::triangle;

/// The multipliers of a record that give log share + k + b'a - a'A a / 2, in a row for each centre a.
Matrix record_weights(const Dense& centres, const Eigen::VectorXd& shares) {
  const int q = static_cast<int>(centres.cols());
  Matrix weights(centres.rows(), likelihood_size(q));
  for (Index s = 0; s < centres.rows(); ++s) {
    for (int i = 0; i < q; ++i) {
      for (int j = 0; j <= i; ++j)
        weights(s, triangle(i) + j) = -centres(s, i) * centres(s, j) / (i == j ? 2 : 1);
      weights(s, triangle(q) + i) = centres(s, i);
    }
    weights(s, triangle(q) + q) = 1;
    weights.row(s).back() = std::log(shares[s]);
  }
  return weights;
}

/// A mixture's components in the data's units and the back end's memory.
class StagedComponents {
 public:
  StagedComponents(backend::Backend& backend, const Mixture& mixture, const Dense& scaled_basis)
      : centres_(product(mixture.centres, scaled_basis.transpose())),
        weights_(record_weights(centres_, mixture.shares)),
        staged_centres_(backend, view_of(centres_)),
        staged_weights_(backend, weights_) {}

  [[nodiscard]] backend::MixtureComponents get() const {
    return {static_cast<int>(centres_.cols()), static_cast<int>(centres_.rows()), staged_centres_.data(),
            staged_weights_.data()};
  }

 private:
  Dense centres_;
  Matrix weights_;
  Input<> staged_centres_, staged_weights_;
};

}  // namespace

MixtureLikelihood::MixtureLikelihood(const ReducedDomains& domains, Dense basis, Eigen::VectorXd global,
                                     double noise)
    : domains_(domains),
      basis_(std::move(basis)),
      scaled_basis_(std::sqrt(noise) * basis_),
      global_(std::move(global)),
      noise_(noise),
      q_(static_cast<int>(domains.varying())),
      records_(domains.backend(), domains.own_size() * likelihood_size(q_)) {}

backend::Rows<const double> MixtureLikelihood::records(const Dense& covariance) {
  if (current_.size() == 0 || current_ != covariance) {
    domains_.likelihoods(sandwich(basis_, covariance), noise_, global_, records_.data());
    current_ = covariance;
  }
  return records_.rows(likelihood_size(q_));
}

ComponentSums MixtureLikelihood::standardise(const double* record) const {
  return {record[likelihood_size(q_) - 1], sandwich(scaled_basis_.transpose(), unpack_symmetric(record, q_)),
          product(Eigen::Map<const Dense>(record + triangle(q_), 1, q_), scaled_basis_)};
}

MixtureSums MixtureLikelihood::sums(const Mixture& mixture, bool detailed) {
  const StagedComponents components(domains_.backend(), mixture, scaled_basis_);
  const backend::MixtureSums task{components.get(), detailed};
  const std::array<Index, 2> all{0, domains_.own_size()};
  const Matrix found = domains_.sum(task, records(mixture.covariance), {nullptr, all});
  MixtureSums result{found(0, 0), {}};
  for (Index s = 0; s < mixture.size(); ++s) {
    const double* own = found.data() + 1 + s * task.stride();
    ComponentSums& component = result.components.emplace_back(standardise(own));
    if (!detailed) continue;
    component.spread = sandwich(scaled_basis_.transpose(), unpack_symmetric(own + likelihood_size(q_), q_));
    component.log_rest = own[task.stride() - 1];
  }
  return result;
}

Assignment MixtureLikelihood::assign(const Mixture& mixture, const Dense& metric) {
  if (domains_.own_size() == 0) return {};
  backend::Backend& backend = domains_.backend();
  const StagedComponents components(backend, mixture, scaled_basis_);
  const Dense raw_metric = sandwich(scaled_basis_, metric);
  Matrix found(domains_.own_size(), 3);
  const Output<> out(backend, found);
  backend.map_domains(
      backend::MixtureAssignment{components.get(), Input<>(backend, view_of(raw_metric)).data()},
      records(mixture.covariance), out.data());
  out.fetch();
  Assignment assignment;
  for (Index i = 0; i < found.rows(); ++i) {
    assignment.labels.push_back(static_cast<Index>(found(i, 0)));
    assignment.probability.push_back(found(i, 1));
    assignment.misfit.push_back(found(i, 2));
  }
  return assignment;
}

Misfit MixtureLikelihood::worst_fit(const Mixture& mixture, const Dense& metric) {
  const Assignment found = assign(mixture, metric);
  // The misfit, the component, and then the record.
  std::vector<double> own(2 + likelihood_size(q_));
  own[0] = -std::numeric_limits<double>::infinity();
  if (!found.misfit.empty()) {
    const Index worst = std::max_element(found.misfit.begin(), found.misfit.end()) - found.misfit.begin();
    own[0] = found.misfit[worst];
    own[1] = static_cast<double>(found.labels[worst]);
    domains_.backend().download(own.data() + 2, records(mixture.covariance)[worst],
                                likelihood_size(q_) * sizeof(double));
  }
  const auto worst = std::ranges::max(all_values(domains_.ranks(), own));
  return {standardise(worst.data() + 2), static_cast<Index>(worst[1])};
}

}  // namespace hetra::diffs
