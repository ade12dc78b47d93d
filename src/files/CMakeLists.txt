hetra_find_plain_library(LIBCSV::csv csv.h csv)

hetra_add_layer(files)
target_link_libraries(hetra_see_files INTERFACE ZLIB::ZLIB)
hetra_unite(hetra_files files amounts.cpp dates.cpp input_file.cpp numbers.cpp output_file.cpp utf8.cpp)
target_link_libraries(hetra_files PRIVATE LIBCSV::csv nlohmann_json::nlohmann_json)
