hetra_add_layer(learnware/models/readers SEES files storage)
hetra_unite(hetra_readers readers binding.cpp bound_model.cpp confined.cpp level_lists.cpp libsvm.cpp model_file.cpp native.cpp xgboost.cpp)
target_link_libraries(hetra_readers PRIVATE nlohmann_json::nlohmann_json)
# Its time goes to the libraries that it calls, so the highest level would only lengthen the build.
target_compile_options(hetra_readers PRIVATE $<$<CONFIG:Release>:-O2>)
