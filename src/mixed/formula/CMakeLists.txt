find_package(pegtl 3 REQUIRED)

hetra_add_layer(mixed/formula SEES files tables)
hetra_unite(hetra_formula formula
  arguments.cpp arithmetic.cpp categories.cpp design_builder.cpp formula.cpp model_terms.cpp response.cpp syntax.cpp terms.cpp
  variables.cpp)
hetra_unite(hetra_formula formula_algebra bases.cpp marginal_means.cpp term_tests.cpp)
target_link_libraries(hetra_formula PRIVATE hetra_eigen OpenMP::OpenMP_CXX taocpp::pegtl)
