hetra_add_layer(mixed SEES core numerics)
hetra_unite(hetra_mixed mixed_crossproducts
  crossproducts/aliasing.cpp crossproducts/cells.cpp crossproducts/centring.cpp crossproducts/design.cpp
  crossproducts/device_sums.cpp crossproducts/domain_set.cpp crossproducts/folds.cpp crossproducts/pooled_products.cpp
  crossproducts/reduced_domains.cpp crossproducts/resident_rows.cpp crossproducts/segment_grams.cpp
  crossproducts/sharing_out.cpp crossproducts/sparsity.cpp crossproducts/summaries.cpp crossproducts/sums.cpp
  model/covariance_forms.cpp model/nuisance.cpp model/observations.cpp model/plan.cpp model/variances.cpp)
hetra_unite(hetra_mixed mixed_equations solver/conjugate_gradients.cpp solver/krylov.cpp solver/normal_equations.cpp)
hetra_unite(hetra_mixed mixed_solver
  solver/descent.cpp solver/likelihood.cpp solver/nuisance_space.cpp solver/optimiser.cpp solver/pooling.cpp solver/probe_count.cpp
  solver/quadrature.cpp solver/sensitivity.cpp solver/serial_correlation.cpp solver/variance_components.cpp solver/working_model.cpp)
hetra_unite(hetra_mixed mixed_results
  inference/contrasts.cpp inference/diagnostics.cpp inference/factor_effects.cpp inference/family_checks.cpp
  inference/fit_result.cpp inference/fitting.cpp inference/gathering.cpp inference/nuisance_estimates.cpp
  inference/overdispersion.cpp inference/uncertainty.cpp)
hetra_unite(hetra_mixed mixed_prediction
  prediction/concealment.cpp prediction/drawing.cpp prediction/forecast_test.cpp prediction/model.cpp prediction/prediction.cpp
  prediction/response_model.cpp prediction/series.cpp prediction/simulator.cpp)
target_include_directories(hetra_mixed SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
