# An archive, so that tests can reach what the shared library hides.
hetra_layer(numerics)
add_library(hetra_numerics STATIC distributions.cpp)
hetra_unite(hetra_numerics numerics discrete_gaussian.cpp linear_algebra.cpp quadratic_program.cpp quasi_newton.cpp)
hetra_unite(hetra_numerics numerics_on_device kmeans.cpp large_algebra.cpp)
target_link_libraries(hetra_numerics PUBLIC hetra_see_numerics hetra_see_core hetra_see_support PRIVATE LIBLBFGS::lbfgs)
target_include_directories(hetra_numerics SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
