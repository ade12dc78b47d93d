hetra_find_plain_library(LIBCSV::csv csv.h csv)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

hetra_add_layer(files)
target_link_libraries(hetra_see_files INTERFACE ZLIB::ZLIB)
hetra_unite(hetra_files files amounts.cpp dates.cpp input_file.cpp numbers.cpp output_file.cpp utf8.cpp)
target_link_libraries(hetra_files PRIVATE LIBCSV::csv nlohmann_json::nlohmann_json)
target_include_directories(hetra_see_files SYSTEM INTERFACE ${FAST_FLOAT_INCLUDE_DIR})
