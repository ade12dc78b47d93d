find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

hetra_add_layer(files)
target_link_libraries(hetra_see_files INTERFACE ZLIB::ZLIB)
hetra_unite(hetra_files files amounts.cpp dates.cpp input_file.cpp numbers.cpp output_file.cpp utf8.cpp)
target_include_directories(hetra_see_files SYSTEM INTERFACE ${FAST_FLOAT_INCLUDE_DIR})
