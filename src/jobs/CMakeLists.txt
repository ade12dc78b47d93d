# Whole jobs, from a table to a result with its notes. The command line, C and Python all run these.
add_library(hetra_jobs STATIC fit.cpp fit_output.cpp info.cpp matching.cpp option_text.cpp reuse.cpp spec.cpp
  text.cpp)
target_include_directories(hetra_jobs PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hetra_jobs PUBLIC hetra::io fmt::fmt nlohmann_json::nlohmann_json)
target_compile_options(hetra_jobs PUBLIC ${HETRA_QUICK_COMPILE})
