find_package(SQLite3 REQUIRED)
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
find_path(SODIUM_INCLUDE_DIR sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)

hetra_add_layer(storage SEES files readers)
hetra_unite(hetra_storage storage
  design.cpp nuisance.cpp file_kind.cpp json.cpp market/accounts.cpp market/admission.cpp market/database.cpp
  market/details.cpp market/entries.cpp market/fits.cpp market/reader.cpp market/schema.cpp market/writer.cpp
  part_file.cpp predictor_file.cpp regression_model.cpp spec_file.cpp)
target_link_libraries(hetra_storage PRIVATE SQLite3::SQLite3 ${SODIUM_LIBRARY} nlohmann_json::nlohmann_json)
target_include_directories(hetra_storage SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
# Its time goes to the libraries that it calls, so the highest level would only lengthen the build.
target_compile_options(hetra_storage PRIVATE $<$<CONFIG:Release>:-O2>)
