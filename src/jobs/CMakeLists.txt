# Whole jobs, from options and a table to a result with its notes. Every front end runs these.
hetra_layer(jobs)
add_library(hetra_jobs STATIC)
hetra_unite(hetra_jobs jobs
  catalogue.cpp fit.cpp fit_output.cpp fit_text.cpp guarantee.cpp hardware.cpp info.cpp options.cpp outputs.cpp predict.cpp result.cpp
  summarise.cpp term_tests.cpp text.cpp)
hetra_unite(hetra_jobs jobs_learnware
  column_advice.cpp common_units.cpp market.cpp matching.cpp reuse.cpp reuse_output.cpp served_market.cpp spec.cpp
  stock.cpp targets.cpp train.cpp user_table.cpp)
hetra_unite(hetra_jobs jobs_audit audit/audit.cpp audit/audited_table.cpp audit/membership_scores.cpp audit/readable_rows.cpp)
target_link_libraries(hetra_jobs PUBLIC hetra_see_jobs hetra_see_support hetra::io nlohmann_json::nlohmann_json)
target_compile_options(hetra_jobs PUBLIC ${HETRA_QUICK_COMPILE})
