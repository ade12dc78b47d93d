# Where the system has none, scripts/setup.sh puts a copy under the build folder. pip does not run that script.
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${PROJECT_BINARY_DIR}/onnxruntime/lib)
if(SKBUILD AND HETRA_ONNX AND NOT ONNXRUNTIME_LIBRARY)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch-onnxruntime ${PROJECT_BINARY_DIR}/onnxruntime)
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${PROJECT_BINARY_DIR}/onnxruntime/lib)
# The runner limits its address space, of which AddressSanitizer takes terabytes.
if(NOT HETRA_ONNX OR HETRA_SANITIZE OR NOT ONNXRUNTIME_INCLUDE_DIR OR NOT ONNXRUNTIME_LIBRARY)
  message(NOTICE "Building without ONNX Runtime: ONNX models cannot be opened")
  file(REMOVE ${HETRA_MODULE_DIR}/onnx-runner)
  return()
endif()

# It is opened by its file's name, because the makers' wheel lacks the link that its soname needs.
file(REAL_PATH ${ONNXRUNTIME_LIBRARY} library)
cmake_path(GET library FILENAME name)
cmake_path(GET library PARENT_PATH folder)

add_executable(hetra_onnx_runner main.cpp model.cpp)
set_target_properties(hetra_onnx_runner PROPERTIES OUTPUT_NAME onnx-runner RUNTIME_OUTPUT_DIRECTORY ${HETRA_MODULE_DIR}
  BUILD_RPATH ${folder} INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
hetra_layer(onnx_runner)
target_include_directories(hetra_onnx_runner SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(hetra_onnx_runner PRIVATE HETRA_ONNX_LIBRARY="${name}")
target_link_libraries(hetra_onnx_runner PRIVATE hetra_see_onnx_runner hetra_see_storage hetra_see_support hetra::hetra ${CMAKE_DL_LIBS})
add_dependencies(hetra_io hetra_onnx_runner)
if(NOT HETRA_INSTALL)
  return()
endif()

cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${library} is_own_copy)
if(is_own_copy)
  file(GLOB notices ${folder}/../*.txt)
  install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
  install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/onnxruntime)
elseif(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  set_property(TARGET hetra_onnx_runner APPEND PROPERTY INSTALL_RPATH ${folder})
endif()
install(TARGETS hetra_onnx_runner DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
