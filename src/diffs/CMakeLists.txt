hetra_add_layer(diffs SEES core)
hetra_unite(hetra_diffs diffs_summaries
  aliasing.cpp centring.cpp domain_set.cpp folds.cpp pooled_products.cpp reduced_domains.cpp segment_grams.cpp series.cpp summaries.cpp sums.cpp)
hetra_unite(hetra_diffs diffs_search
  covariance_forms.cpp domain_noise.cpp grouping.cpp mixture_likelihood.cpp mixture_search.cpp outliers.cpp stability.cpp
  subgroup_search.cpp)
hetra_unite(hetra_diffs diffs_fit
  diagnostics.cpp fit.cpp fit_result.cpp mixture_inference.cpp pooling.cpp reml.cpp self_test.cpp serial_correlation.cpp)
hetra_unite(hetra_diffs diffs
  concealment.cpp distributions.cpp domain_gls.cpp forecast_test.cpp gathering.cpp merging.cpp model.cpp pairwise.cpp prediction.cpp simulation.cpp
  variances.cpp)
hetra_unite(hetra_diffs diffs_equations
  rows/blocked_cholesky.cpp rows/dense_blocks.cpp rows/design.cpp rows/reweighting.cpp rows/sparsity.cpp)
hetra_unite(hetra_diffs diffs_rows
  rows/estimation.cpp rows/findings.cpp rows/fit_rows.cpp rows/laplace_mixture.cpp rows/likelihood.cpp rows/working_model.cpp)
target_include_directories(hetra_diffs SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
