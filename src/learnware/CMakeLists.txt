hetra_add_layer(learnware SEES core numerics plugins)
hetra_unite(hetra_learnware learnware_spec
  columns.cpp fourier_features.cpp learnwares.cpp spec/column_statistics.cpp spec/creation.cpp spec/herding.cpp
  spec/neighbours.cpp spec/privacy.cpp spec/reduced_set.cpp spec/row_order.cpp spec/scaled_rows.cpp spec/spec.cpp
  spec/synthesis.cpp)
hetra_unite(hetra_learnware learnware_mixture
  mixture/alignment.cpp mixture/coverage.cpp mixture/far_columns.cpp mixture/filled_inputs.cpp mixture/hot_deck.cpp
  mixture/imputed_density.cpp mixture/metric.cpp mixture/reuse.cpp mixture/search.cpp mixture/shortlist.cpp mixture/sieve.cpp)
hetra_unite(hetra_learnware learnware_reuse
  reuse/agreement.cpp reuse/blend.cpp reuse/choice.cpp reuse/combination.cpp reuse/ensemble.cpp
  reuse/model_outputs.cpp reuse/prediction.cpp reuse/stacking.cpp reuse/task.cpp reuse/validation.cpp)
hetra_unite(hetra_learnware learnware_correction
  reuse/correction.cpp reuse/correction_features.cpp reuse/gaussian_process.cpp reuse/logistic_process.cpp
  reuse/softmax_mode.cpp reuse/variance_grid.cpp)
hetra_unite(hetra_learnware learnware_subspace
  models/class_scores.cpp models/forest.cpp models/guarded_ridge.cpp models/model.cpp models/svm.cpp models/svm_training.cpp
  subspace/components.cpp subspace/factorization_problem.cpp subspace/projection.cpp subspace/reuse.cpp
  subspace/search.cpp subspace/subspace.cpp)
target_include_directories(hetra_learnware SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
