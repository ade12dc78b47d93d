# Whole jobs, from options and a table to a result with its notes. Every front end runs these.
hetra_layer(jobs)
add_library(hetra_jobs STATIC)
hetra_unite(hetra_jobs jobs hardware.cpp info.cpp options/catalogue.cpp options/options.cpp outputs.cpp result.cpp text.cpp)
hetra_unite(hetra_jobs jobs_regression
  regression/checking.cpp regression/fit.cpp regression/fit_output.cpp regression/fit_tables.cpp regression/fit_text.cpp regression/means.cpp
  regression/predict.cpp regression/summarise.cpp)
hetra_unite(hetra_jobs jobs_batches regression/comparison.cpp regression/fit_each.cpp regression/fit_each_output.cpp)
hetra_unite(hetra_jobs jobs_market
  market/accounts.cpp market/column_advice.cpp market/column_sketch.cpp market/renames.cpp market/common_units.cpp market/guarantee.cpp market/market.cpp market/matching.cpp market/reuse.cpp
  market/reuse_output.cpp market/search_index.cpp market/served_market.cpp market/spec.cpp market/stock.cpp market/targets.cpp market/train.cpp
  market/user_table.cpp)
hetra_unite(hetra_jobs jobs_audit audit/audit.cpp audit/audited_table.cpp audit/membership_scores.cpp audit/readable_rows.cpp)
target_link_libraries(hetra_jobs PUBLIC hetra_see_jobs hetra_see_support hetra::io nlohmann_json::nlohmann_json)
target_compile_options(hetra_jobs PUBLIC ${HETRA_QUICK_COMPILE})
