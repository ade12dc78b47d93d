find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
hetra_find_plain_library(LIBCSV::csv csv.h csv)
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()

hetra_add_library(hetra_io io
  design_builder.cpp
  feature_column.cpp
  features.cpp
  input_file.cpp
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
  numbers.cpp
  output_file.cpp
  records.cpp
  regression_model.cpp
  regression_table.cpp
  row_encoder.cpp
  spec_file.cpp
  table_reader.cpp
  utf8.cpp)
target_link_libraries(hetra_io PUBLIC hetra::hetra PRIVATE LIBCSV::csv SQLite3::SQLite3 ZLIB::ZLIB nlohmann_json::nlohmann_json)

find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h)
find_library(XGBOOST_LIBRARY xgboost)
if(HETRA_XGBOOST AND XGBOOST_INCLUDE_DIR AND XGBOOST_LIBRARY)
  target_include_directories(hetra_io SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})
  target_link_libraries(hetra_io PRIVATE ${XGBOOST_LIBRARY})
  set_source_files_properties(models/forest_training.cpp PROPERTIES COMPILE_DEFINITIONS HETRA_XGBOOST)
else()
  message(NOTICE "Building without XGBoost: forests can be read but not trained")
endif()

# scripts/setup.sh puts a copy under the build folder where the distribution has none.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${PROJECT_BINARY_DIR}/onnxruntime/lib)
if(HETRA_ONNX AND ONNXRUNTIME_INCLUDE_DIR AND ONNXRUNTIME_LIBRARY)
  # It is opened by name when it is needed, because it takes longer to load than most commands run.
  file(REAL_PATH ${ONNXRUNTIME_LIBRARY} onnxruntime_path)
  cmake_path(GET onnxruntime_path FILENAME onnxruntime_name)
  cmake_path(GET onnxruntime_path PARENT_PATH onnxruntime_folder)
  set_property(TARGET hetra_io APPEND PROPERTY BUILD_RPATH ${onnxruntime_folder})
  cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${onnxruntime_path} is_own_copy)
  if(HETRA_INSTALL AND is_own_copy)
    file(GLOB onnxruntime_notices ${onnxruntime_folder}/../*.txt)
    install(FILES ${onnxruntime_path} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
    install(FILES ${onnxruntime_notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/onnxruntime)
  elseif(NOT onnxruntime_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    set_property(TARGET hetra_io APPEND PROPERTY INSTALL_RPATH ${onnxruntime_folder})
  endif()
  target_include_directories(hetra_io SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(hetra_io PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(models/onnx.cpp PROPERTIES COMPILE_DEFINITIONS HETRA_ONNX_LIBRARY="${onnxruntime_name}")
else()
  message(NOTICE "Building without ONNX Runtime: ONNX models cannot be opened")
endif()
