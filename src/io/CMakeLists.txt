find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
hetra_find_plain_library(LIBCSV::csv csv.h csv)
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

hetra_add_library(hetra_io io
  decoder.cpp
  delimited_rows.cpp
  design_builder.cpp
  feature_column.cpp
  features.cpp
  frame_rows.cpp
  gathered_columns.cpp
  input_file.cpp
  json.cpp
  layout.cpp
  market/database.cpp
  market/fits.cpp
  market/reader.cpp
  market/schema.cpp
  market/writer.cpp
  models/forest_training.cpp
  models/libsvm.cpp
  models/model_file.cpp
  models/native.cpp
  models/onnx.cpp
  models/xgboost.cpp
  npy_rows.cpp
  numbers.cpp
  output_file.cpp
  records.cpp
  regression_model.cpp
  regression_reader.cpp
  regression_table.cpp
  row_encoder.cpp
  spec_file.cpp
  table_reader.cpp
  utf8.cpp)
target_link_libraries(hetra_io PUBLIC hetra::hetra PRIVATE LIBCSV::csv SQLite3::SQLite3 ZLIB::ZLIB nlohmann_json::nlohmann_json
  OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h)
find_library(XGBOOST_LIBRARY xgboost)
if(HETRA_XGBOOST AND XGBOOST_INCLUDE_DIR AND XGBOOST_LIBRARY)
  target_include_directories(hetra_io SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})
  target_link_libraries(hetra_io PRIVATE ${XGBOOST_LIBRARY})
  set_source_files_properties(models/forest_training.cpp PROPERTIES COMPILE_DEFINITIONS HETRA_XGBOOST)
else()
  message(NOTICE "Building without XGBoost: forests can be read but not trained")
endif()
