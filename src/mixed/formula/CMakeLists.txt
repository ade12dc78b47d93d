find_package(pegtl 3 REQUIRED)

hetra_add_layer(mixed/formula SEES files tables)
hetra_unite(hetra_formula formula arithmetic.cpp design_builder.cpp formula.cpp model_terms.cpp response.cpp syntax.cpp terms.cpp variables.cpp)
target_link_libraries(hetra_formula PRIVATE OpenMP::OpenMP_CXX taocpp::pegtl)
