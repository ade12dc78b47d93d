# A runner is the program in which one library's models run. Where the system lacks a library, scripts/setup.sh or
# pip puts a copy under the build folder.
hetra_layer(plugins/sandbox)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)

# hetra_add_runner(NAME LIBRARY SOURCE...): lib/hetra/NAME-runner, which opens that library.
function(hetra_add_runner name found)
  # It is opened by its file's name, because the makers' wheels lack the link that a soname needs.
  file(REAL_PATH ${found} library)
  cmake_path(GET library FILENAME file)
  cmake_path(GET library PARENT_PATH folder)
  set(target hetra_${name}_runner)
  add_executable(${target} main.cpp ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}-runner RUNTIME_OUTPUT_DIRECTORY ${HETRA_MODULE_DIR}
    BUILD_RPATH ${folder} INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
  set_property(SOURCE ${ARGN} PROPERTY COMPILE_DEFINITIONS HETRA_LIBRARY_FILE="${file}")
  target_compile_options(${target} PRIVATE ${HETRA_QUICK_COMPILE})
  target_link_libraries(${target} PRIVATE hetra_see_sandbox hetra_see_readers hetra_see_support hetra::hetra ${CMAKE_DL_LIBS})
  add_dependencies(hetra_io ${target})
  if(NOT HETRA_INSTALL)
    return()
  endif()
  cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${library} is_own_copy)
  if(HETRA_WHEEL_EXTRAS AND name STREQUAL "onnx")
    hetra_take_from_wheel(${target} onnxruntime/capi)
  elseif(is_own_copy)
    file(GLOB notices ${folder}/../*.txt)
    cmake_path(GET folder PARENT_PATH package)
    cmake_path(GET package FILENAME package)
    install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
    install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${package})
  elseif(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${folder})
  endif()
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
endfunction()

# A runner limits its address space, of which AddressSanitizer takes terabytes.
if(NOT HETRA_SANITIZE)
  add_executable(hetra_plain_runner main.cpp plain.cpp)
  set_target_properties(hetra_plain_runner PROPERTIES OUTPUT_NAME plain-runner RUNTIME_OUTPUT_DIRECTORY ${HETRA_MODULE_DIR}
    INSTALL_RPATH "$ORIGIN/..")
  target_compile_options(hetra_plain_runner PRIVATE ${HETRA_QUICK_COMPILE})
  # The shared library hides the readers, so it has their objects too.
  target_link_libraries(hetra_plain_runner PRIVATE hetra_see_sandbox hetra_see_readers hetra_see_support hetra_storage hetra_readers hetra_files
    hetra::hetra ${CMAKE_DL_LIBS})
  add_dependencies(hetra_io hetra_plain_runner)
  if(HETRA_INSTALL)
    install(TARGETS hetra_plain_runner DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetra)
  endif()
endif()

find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${PROJECT_BINARY_DIR}/onnxruntime/lib)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(HETRA_ONNX AND NOT HETRA_SANITIZE AND ONNXRUNTIME_INCLUDE_DIR AND ONNXRUNTIME_LIBRARY AND PROTOZERO_INCLUDE_DIR)
  hetra_add_runner(onnx ${ONNXRUNTIME_LIBRARY} onnx.cpp onnx_graph.cpp)
  target_include_directories(hetra_onnx_runner SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
else()
  message(NOTICE "Building without ONNX Runtime or protozero: ONNX models cannot be opened")
  file(REMOVE ${HETRA_MODULE_DIR}/onnx-runner)
endif()

find_library(LIGHTGBM_LIBRARY _lightgbm HINTS ${PROJECT_BINARY_DIR}/lightgbm/lib)
if(HETRA_LIGHTGBM AND NOT HETRA_SANITIZE AND LIGHTGBM_LIBRARY)
  hetra_add_runner(lightgbm ${LIGHTGBM_LIBRARY} lightgbm.cpp)
  target_link_libraries(hetra_lightgbm_runner PRIVATE nlohmann_json::nlohmann_json)
else()
  message(NOTICE "Building without LightGBM: its models cannot be opened")
  file(REMOVE ${HETRA_MODULE_DIR}/lightgbm-runner)
endif()
