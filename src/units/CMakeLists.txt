hetra_add_layer(units SEES modules)
target_sources(hetra_units PRIVATE units.cpp)
target_compile_options(hetra_units PRIVATE ${HETRA_QUICK_COMPILE})
