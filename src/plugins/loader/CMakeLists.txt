hetra_add_layer(plugins/loader SEES plugins)
target_sources(hetra_loader PRIVATE http.cpp units.cpp)
target_compile_options(hetra_loader PRIVATE ${HETRA_QUICK_COMPILE})
