hetra_add_layer(diffs SEES core)
hetra_unite(hetra_diffs diffs_search
  covariance_forms.cpp fit.cpp mixture_likelihood.cpp mixture_search.cpp pooling.cpp reduced_domains.cpp reml.cpp)
hetra_unite(hetra_diffs diffs
  aliasing.cpp domain_gls.cpp gathering.cpp merging.cpp pairwise.cpp prediction.cpp simulation.cpp summaries.cpp
  variances.cpp)
target_include_directories(hetra_diffs SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
