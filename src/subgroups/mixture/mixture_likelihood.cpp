#include "subgroups/mixture/mixture_likelihood.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/staging.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

using backend::likelihood_size;
using backend::record_size;
using backend::triangle;

/// The multipliers of a record that give a'A a - 2 b'a + k, and then the log share, in a row for each centre
/// a.
Matrix record_weights(const Dense& centres, const Eigen::VectorXd& shares) {
  const int q = static_cast<int>(centres.cols());
  Matrix weights(centres.rows(), record_size(q) + 2);
  for (Index s = 0; s < centres.rows(); ++s) {
    for (int i = 0; i < q; ++i) {
      for (int j = 0; j <= i; ++j)
        weights(s, triangle(i) + j) = centres(s, i) * centres(s, j) * (i == j ? 1 : 2);
      weights(s, triangle(q) + i) = -2 * centres(s, i);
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
        staged_weights_(backend, weights_),
        tails_{mixture.tail_df} {}

  [[nodiscard]] backend::MixtureComponents get() const {
    return {static_cast<int>(centres_.cols()), static_cast<int>(centres_.rows()), staged_centres_.data(),
            staged_weights_.data(), tails_};
  }

 private:
  Dense centres_;
  Matrix weights_;
  Input<> staged_centres_, staged_weights_;
  backend::Tails tails_;
};

}  // namespace

Mixture single_component(Covariance form, Index terms) {
  return {Dense::Zero(1, terms), Eigen::VectorXd::Ones(1), Dense::Identity(terms, terms), form};
}

Mixture with_component(Mixture mixture, const Dense& centre, double share) {
  const Index size = mixture.size();
  mixture.centres.conservativeResize(size + 1, Eigen::NoChange);
  mixture.shares.conservativeResize(size + 1);
  mixture.centres.row(size) = centre;
  mixture.shares[size] = share;
  mixture.shares /= mixture.shares.sum();
  return mixture;
}

Mixture without_component(Mixture mixture, Index component) {
  const Index last = mixture.size() - 1;
  mixture.centres.row(component) = mixture.centres.row(last);
  mixture.shares[component] = mixture.shares[last];
  mixture.centres.conservativeResize(last, Eigen::NoChange);
  mixture.shares.conservativeResize(last);
  mixture.shares /= mixture.shares.sum();
  return mixture;
}

Dense scatter(const Dense& centres, const Eigen::VectorXd& shares) {
  const Dense mean = product(shares.transpose(), centres);
  const Dense deviations = centres.rowwise() - mean.row(0);
  return sandwich(deviations.transpose(), shares.asDiagonal());
}

Mixture as_mixture(const Regression& regression, std::span<const double> shares,
                   const VarianceComponents& components, const Dense& basis) {
  const Dense centres = as_dense(regression.coefficients).rightCols(basis.rows()).transpose();
  return {solve_general(basis, centres).transpose() / std::sqrt(components.noise), as_vector(shares),
          in_basis(basis, components.ratio)};
}

Dense MixtureSums::spread() const {
  Dense sum = components[0].spread;
  for (std::size_t s = 1; s < components.size(); ++s) sum += components[s].spread;
  return sum;
}

MixtureLikelihood::MixtureLikelihood(const ReducedDomains& domains, Dense basis, Eigen::VectorXd global,
                                     double noise, Constants constants)
    : domains_(domains),
      basis_(std::move(basis)),
      scaled_basis_(std::sqrt(noise) * basis_),
      global_(std::move(global)),
      noise_(noise),
      q_(static_cast<int>(domains.varying())),
      constants_(std::move(constants)),
      records_(domains.backend(), domains.own_size() * likelihood_size(q_)) {}

MixtureLikelihood MixtureLikelihood::on(const ReducedDomains& domains) const {
  Constants constants{0, std::vector<double>(q_ + 1), constants_.parameters};
  for (const double rank : Residuals(domains, global_).ranks)
    ++constants.domains_of_rank[static_cast<std::size_t>(rank)];
  domains.ranks().sum(constants.domains_of_rank);
  return {domains, basis_, global_, noise_, std::move(constants)};
}

double MixtureLikelihood::constant(double tail_df) const {
  double sum = constants_.log_likelihood;
  // What the t density's constant has beyond the normal one's.
  for (std::size_t rank = 1; tail_df > 0 && rank < constants_.domains_of_rank.size(); ++rank) {
    const double nu = tail_df / 2;
    const double half = static_cast<double>(rank) / 2;
    sum +=
        constants_.domains_of_rank[rank] * (std::lgamma(nu + half) - std::lgamma(nu) - half * std::log(nu));
  }
  return sum;
}

backend::Rows<const double> MixtureLikelihood::records(const Dense& covariance) {
  if (current_.size() == 0 || current_ != covariance) {
    domains_.likelihoods(sparse_sandwich(basis_, covariance), noise_, global_, records_.data());
    current_ = covariance;
  }
  return records_.rows(likelihood_size(q_));
}

ComponentSums MixtureLikelihood::standardise(const double* record) const {
  return {0, sparse_sandwich(scaled_basis_.transpose(), unpack_symmetric(record, q_)),
          product(Eigen::Map<const Dense>(record + triangle(q_), 1, q_), scaled_basis_)};
}

MixtureSums MixtureLikelihood::sums(const Mixture& mixture, bool detailed) {
  const StagedComponents components(domains_.backend(), mixture, scaled_basis_);
  const backend::MixtureSums task{components.get(), detailed};
  const std::array<Index, 2> all{0, domains_.own_size()};
  const Matrix found = domains_.sum(task, records(mixture.covariance), {nullptr, all});
  MixtureSums result{found(0, 0) + constant(mixture.tail_df), {}, {}};
  const auto standardised = [&](const double* packed) {
    return sparse_sandwich(scaled_basis_.transpose(), unpack_symmetric(packed, q_));
  };
  if (detailed) result.information = standardised(found.data() + 1 + mixture.size() * task.stride());
  for (Index s = 0; s < mixture.size(); ++s) {
    const double* own = found.data() + 1 + s * task.stride();
    ComponentSums& component = result.components.emplace_back(standardise(own));
    component.count = own[record_size(q_)];
    if (!detailed) continue;
    component.spread = standardised(own + record_size(q_) + 1);
    component.log_rest = own[task.stride() - 1];
  }
  return result;
}

Assignment MixtureLikelihood::assign(const Mixture& mixture, const Dense& metric) {
  if (domains_.own_size() == 0) return {.probabilities = Matrix(0, mixture.size())};
  backend::Backend& backend = domains_.backend();
  const StagedComponents components(backend, mixture, scaled_basis_);
  const Dense raw_metric = sandwich(scaled_basis_, metric);
  Matrix found(domains_.own_size(), 3 + mixture.size());
  const Output<> out(backend, found);
  backend.map_domains(
      backend::MixtureAssignment{components.get(), Input<>(backend, view_of(raw_metric)).data()},
      records(mixture.covariance), out.data());
  out.fetch();
  Assignment assignment{
      .probabilities = Matrix(MatrixView{found.data() + 3, found.rows(), mixture.size(), found.columns()})};
  for (Index i = 0; i < found.rows(); ++i) {
    assignment.labels.push_back(static_cast<Index>(found(i, 0)));
    assignment.distances.push_back(found(i, 1));
    assignment.misfit.push_back(found(i, 2));
  }
  return assignment;
}

void MixtureLikelihood::for_each_domain(const Dense& covariance,
                                        const std::function<void(const ComponentSums&)>& visit) {
  const Dense all = fetched(domains_.backend(), records(covariance));
  for (Index i = 0; i < all.rows(); ++i) visit(standardise(&all(i, 0)));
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
