find_package(GTest REQUIRED)
include(GoogleTest)

# The work is in the libraries, so the tests themselves favour compile time.
add_compile_options(-O1)

add_subdirectory(cuda_on_host)
add_subdirectory(backends)
if(NOT HETRA_BACKENDS_ONLY)
  add_subdirectory(library)
  add_subdirectory(callers)
  add_subdirectory(cli)
  add_subdirectory(fuzz)
endif()
if(HETRA_PYTHON)
  add_subdirectory(python)
endif()
