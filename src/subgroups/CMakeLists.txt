hetra_add_layer(subgroups SEES core numerics mixed)
hetra_unite(hetra_subgroups subgroups_mixture
  mixture/domain_noise.cpp mixture/mixture_inference.cpp mixture/mixture_likelihood.cpp mixture/mixture_search.cpp
  mixture/mode_merging.cpp mixture/outliers.cpp mixture/stability.cpp mixture/subgroup_search.cpp
  mixture/valley_test.cpp)
hetra_unite(hetra_subgroups subgroups
  cross_validation.cpp fit.cpp pairwise/agglomeration.cpp pairwise/domain_gls.cpp pairwise/pairwise.cpp
  pairwise/simulation.cpp)
