// LIBSVM's text format. The library's own reader takes only a path, sets the process's locale, and trusts the
// file's counts.
#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "files/numbers.hpp"
#include "learnware/models/readers/formats.hpp"

namespace hetra::io {
namespace {

using learnware::SvmKernel;
using learnware::SvmParameters;
using Words = std::vector<std::string>;

Words words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

double number(std::string_view word) {
  const auto value = parse_number(word, '.');
  if (!value) throw DataError(fmt::format("'{:.40}' is not a number", word));
  return *value;
}

Index count(std::string_view word) { return static_cast<Index>(std::clamp(number(word), 0.0, 1e9)); }

class Header {
 public:
  explicit Header(std::istream& text) {
    for (std::string line; std::getline(text, line);) {
      const Words words = words_of(line);
      if (words == Words{"SV"}) return;
      if (!words.empty()) entries_[words[0]] = {words.begin() + 1, words.end()};
    }
    throw DataError("it is cut off");
  }

  [[nodiscard]] const Words& words(const std::string& key, Index expected) const {
    const auto found = entries_.find(key);
    if (found == entries_.end() || std::ssize(found->second) != expected)
      throw DataError(fmt::format("its line '{}' is absent or has the wrong length", key));
    return found->second;
  }
  [[nodiscard]] bool has(const std::string& key) const { return entries_.contains(key); }
  [[nodiscard]] const std::string& word(const std::string& key) const { return words(key, 1)[0]; }

 private:
  std::map<std::string, Words> entries_;
};

void read_kernel(const Header& header, SvmParameters& svm) {
  const std::string& kernel = header.word("kernel_type");
  if (kernel == "linear") {
    svm.kernel = SvmKernel::Polynomial;
    svm.gamma = 1;
    svm.degree = 1;
    return;
  }
  if (kernel != "rbf" && kernel != "polynomial" && kernel != "sigmoid")
    throw DataError(fmt::format("its kernel is '{}', which needs the training rows", kernel));
  svm.gamma = number(header.word("gamma"));
  if (kernel == "rbf") return;
  svm.constant = number(header.word("coef0"));
  svm.kernel = kernel == "sigmoid" ? SvmKernel::Sigmoid : SvmKernel::Polynomial;
  if (kernel == "polynomial") svm.degree = count(header.word("degree"));
}

/// LIBSVM's sigmoid is 1 / (1 + exp(A f + B)).
void read_sigmoids(const Header& header, SvmParameters& svm) {
  svm.has_probabilities = true;
  const Index pairs = std::ssize(svm.decisions);
  for (Index k = 0; k < pairs; ++k) {
    svm.decisions[k].slope = -number(header.words("probA", pairs)[k]);
    svm.decisions[k].shift = -number(header.words("probB", pairs)[k]);
  }
}

/// Returns each support vector's coefficients. The inputs are numbered from `origin`.
Matrix read_vectors(std::istream& text, Index coefficients_each, Index origin, SvmParameters& svm) {
  const Index width = std::ssize(svm.columns);
  Matrix coefficients(0, coefficients_each);
  svm.support_vectors = Matrix(0, width);
  for (std::string line; std::getline(text, line);) {
    const Words words = words_of(line);
    if (words.empty()) continue;
    if (text.eof() || std::ssize(words) < coefficients_each) throw DataError("it is cut off");
    std::vector<double> row(coefficients_each);
    std::transform(words.begin(), words.begin() + coefficients_each, row.begin(), number);
    coefficients.append_row(row);
    row.assign(width, 0);
    for (const std::string_view entry : std::span(words).subspan(coefficients_each)) {
      const std::size_t colon = entry.find(':');
      const Index input = colon == std::string_view::npos ? -1 : count(entry.substr(0, colon)) - origin;
      if (input < 0 || input >= width) {
        throw DataError(fmt::format("it has the entry '{:.40}', and the specification's columns are {} to {}",
                                    entry, origin, origin + width - 1));
      }
      row[input] = number(entry.substr(colon + 1));
    }
    svm.support_vectors.append_row(row);
  }
  return coefficients;
}

}  // namespace

RawModel read_libsvm(std::string_view bytes, Index width, std::optional<int> first_input) {
  std::istringstream text{std::string(bytes)};
  const Header header(text);
  const std::string& type = header.word("svm_type");
  const bool classifies = type == "c_svc" || type == "nu_svc";
  if (!classifies && type != "epsilon_svr" && type != "nu_svr")
    throw DataError(fmt::format("its type is '{}', not a classifier or a regression", type));
  // The format is sparse, so it does not say how many inputs there are.
  if (width == 0) throw DataError(kNoNames);
  SvmParameters svm{.columns = numbered_names(width),
                    .offset = std::vector<double>(width, 0),
                    .scale = std::vector<double>(width, 1)};
  read_kernel(header, svm);
  const Index classes = classifies ? std::max<Index>(1, count(header.word("nr_class"))) : 2;
  const Words& offsets = header.words("rho", classes * (classes - 1) / 2);
  // LIBSVM's tools number inputs from 1, and scikit-learn's dump_svmlight_file from 0. Zeros are left out, so
  // the file shows which only if the first or the last input is not zero in some support vector.
  const auto has_input = [&](Index input) {
    return bytes.find(fmt::format(" {}:", input)) != std::string_view::npos;
  };
  const Index origin = first_input.value_or(has_input(0) ? 0 : 1);
  const bool is_open = !first_input && !has_input(0) && !has_input(width);
  const Matrix coefficients = read_vectors(text, classes - 1, origin, svm);

  // Support vectors are grouped by class. In the decision between i and j, class i's have their coefficients
  // in column j - 1, and class j's in column i.
  std::vector<Index> first{0};
  if (classifies) {
    svm.classes = header.words("label", classes);
    for (const std::string& size : header.words("nr_sv", classes))
      first.push_back(first.back() + count(size));
  } else {
    first.resize(3, count(header.word("total_sv")));
  }
  if (first.back() != coefficients.rows()) throw DataError("it is cut off, or miscounts its support vectors");
  for (Index i = 0; i < classes; ++i) {
    for (Index j = i + 1; j < classes; ++j) {
      SvmParameters::Decision decision{.bias = -number(offsets[svm.decisions.size()])};
      for (const auto& [own, column] : {std::pair(i, j - 1), std::pair(j, i)}) {
        for (Index vector = first[own]; vector < first[own + 1]; ++vector) {
          decision.features.push_back(vector);
          decision.coefficients.push_back(coefficients(vector, column));
        }
      }
      svm.decisions.push_back(std::move(decision));
    }
  }
  if (classifies && header.has("probA")) read_sigmoids(header, svm);
  return {.model = std::make_shared<learnware::Svm>(std::move(svm)),
          .inputs = std::vector<ModelInput>(width),
          .doubt = is_open ? RawModel::Doubt::FirstInput : RawModel::Doubt::None,
          .rows_held = coefficients.rows()};
}

}  // namespace hetra::io
