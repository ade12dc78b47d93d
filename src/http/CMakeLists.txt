hetra_add_layer(http SEES modules)
target_sources(hetra_http PRIVATE http.cpp)
target_compile_options(hetra_http PRIVATE ${HETRA_QUICK_COMPILE})
