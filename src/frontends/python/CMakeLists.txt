find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(hetra_python NB_SUPPRESS_WARNINGS)
hetra_unite(hetra_python bindings batches.cpp diffs.cpp learnware.cpp module.cpp)
hetra_layer(frontends/python)
target_link_libraries(hetra_python PRIVATE hetra_see_python hetra_jobs)
# nanobind's own sources are not ours to warn about.
target_compile_options(nanobind-static PRIVATE -w)
set(package ${PROJECT_BINARY_DIR}/python/hetra)
set_target_properties(hetra_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS hetra_python DESTINATION hetra)
else()
  # With this, the folder python in the build serves as PYTHONPATH.
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/hetra ${PROJECT_SOURCE_DIR}/python/hetra/*.py*)
  foreach(source ${sources})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/hetra/${source} ${package}/${source} SYMBOLIC)
  endforeach()
endif()
