include(PlainLibrary)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/chi_squared.hpp REQUIRED)
hetra_find_plain_library(LIBLBFGS::lbfgs lbfgs.h lbfgs)
hetra_find_plain_library(UTF8PROC::utf8proc utf8proc.h utf8proc)

# hetra_add_library(TARGET ALIAS SOURCE... [EXPORTS VERSION_SCRIPT]); without a script it is a C++ API.
function(hetra_add_library target alias)
  cmake_parse_arguments(PARSE_ARGV 2 given "" EXPORTS "")
  add_library(${target} SHARED ${given_UNPARSED_ARGUMENTS})
  add_library(hetra::${alias} ALIAS ${target})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set(interface ${PROJECT_VERSION_MAJOR})
  if(NOT given_EXPORTS)
    # The layout of the C++ types changes with each minor version, and that of C's does not.
    set(interface ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    set(given_EXPORTS ${PROJECT_SOURCE_DIR}/src/exports.map)
    target_compile_features(${target} PUBLIC cxx_std_20)
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias})
  # A wheel cannot hold the links that versions need.
  if(NOT SKBUILD)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${interface})
  endif()
  hetra_export_only(${target} ${given_EXPORTS})
  hetra_install(${target})
endfunction()

hetra_layer(support)
target_include_directories(hetra_see_support INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hetra_see_support INTERFACE fmt::fmt UTF8PROC::utf8proc)
find_package(nlohmann_json REQUIRED)

foreach(layer plugins plugins/loader core numerics mixed subgroups batches learnware files tables mixed/formula mixed/reading
              storage learnware/models/readers learnware/models/training)
  add_subdirectory(${layer})
endforeach()

hetra_add_library(hetra hetra)
target_link_libraries(hetra PRIVATE hetra_core hetra_device_choice hetra_mixed hetra_subgroups hetra_batches hetra_learnware hetra_numerics ${CMAKE_DL_LIBS})

hetra_add_library(hetra_io io)
target_link_libraries(hetra_io PUBLIC hetra::hetra PRIVATE hetra_files hetra_tables hetra_formula hetra_reading hetra_storage
  hetra_readers hetra_training hetra_loader ${CMAKE_DL_LIBS})

foreach(module hetra_svm_plugin hetra_linear_plugin)
  if(TARGET ${module})
    add_dependencies(hetra ${module})
  endif()
endforeach()
foreach(module hetra_forest_plugin hetra_units_plugin hetra_arrow_plugin hetra_xlsx_plugin hetra_xls_plugin hetra_readstat_plugin
               hetra_client_plugin hetra_server_plugin)
  if(TARGET ${module})
    add_dependencies(hetra_io ${module})
  endif()
endforeach()

add_subdirectory(plugins/sandbox)
add_subdirectory(jobs)
if(HETRA_PYTHON)
  add_subdirectory(frontends/python)
endif()
add_subdirectory(frontends/server)
add_subdirectory(frontends/cli)
if(SKBUILD)
  return()
endif()
add_subdirectory(frontends/c)
if(HETRA_HAVE_FORTRAN)
  add_subdirectory(frontends/fortran)
endif()
