hetra_layer(modules)

# hetra_add_trainer(NAME OPTION HEADER LIBRARY MESSAGE): lib/hetra/trainers/NAME.so, if the library is found.
function(hetra_add_trainer name option header library message)
  find_path(${library}_INCLUDE_DIR ${header} PATH_SUFFIXES lib${library})
  find_library(${library}_LIBRARY ${library})
  if(NOT ${option} OR NOT ${library}_INCLUDE_DIR OR NOT ${library}_LIBRARY)
    message(NOTICE "${message}")
    # A module left by an earlier configuration would still be loaded.
    file(REMOVE ${HETRA_MODULE_DIR}/trainers/${name}.so)
    return()
  endif()
  set(target hetra_${name}_trainer)
  add_library(${target} MODULE ${name}.cpp)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${HETRA_MODULE_DIR}/trainers)
  target_include_directories(${target} SYSTEM PRIVATE ${${library}_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE hetra_see_modules hetra_see_support ${${library}_LIBRARY})
  target_compile_options(${target} PRIVATE ${HETRA_QUICK_COMPILE})
  hetra_export_only(${target} ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  hetra_install(${target})
endfunction()

hetra_add_trainer(svm HETRA_LIBSVM svm.h svm "Building without LIBSVM: SVMs can be read but not trained")
hetra_add_trainer(forest HETRA_XGBOOST xgboost/c_api.h xgboost "Building without XGBoost: forests can be read but not trained")
