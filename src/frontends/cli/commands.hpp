// Each adds one command, or one family of them, below its parent.
#pragma once

#include "frontends/cli/command.hpp"
#include "hetra/io/regression.hpp"

namespace hetra::cli {

/// A stored model without its domains, which may be millions.
io::RegressionModel load_fixed_part(const std::string& path);

void declare_info(const Command& root);
void declare_diffs_fit(const Command& diffs);
void declare_diffs_fit_each(const Command& diffs);
void declare_diffs_predict(const Command& diffs);
void declare_diffs_means(const Command& diffs);
void declare_diffs_compare(const Command& diffs);
void declare_diffs_summarise(const Command& diffs);
void declare_diffs_simulate(const Command& diffs);
void declare_spec_create(const Command& spec);
void declare_spec_compare(const Command& spec);
void declare_train(const Command& root);
void declare_market(const Command& root);
void declare_market_serve(const Command& market);
void declare_market_accounts(const Command& market);
void declare_reuse(const Command& root);
void declare_predict(const Command& root);
void declare_audit(const Command& root);

}  // namespace hetra::cli
