// How slime is started. Its commands are read, and its runs are not yet simulated.
#include "frameworks/launcher.hpp"

namespace grposim {
namespace {

bool is_slime(const Invocation& call) { return call.has("hf_checkpoint") || call.has("rollout_max_response_len"); }

std::optional<double> count_slime_samples(const Launch& launch) {
  const std::optional<double> groups = known_number(launch.options, "rollout_batch_size");
  if (!groups) return std::nullopt;
  return *groups * known_number(launch.options, "n_samples_per_prompt").value_or(1);
}

}  // namespace

Launcher slime_launcher() {
  return {.framework = "slime",
          .recognises = is_slime,
          .model_options = {"hf_checkpoint"},
          .batch_options = {"rollout_batch_size", "n_samples_per_prompt"},
          .shown_options = {"global_batch_size", "num_steps_per_rollout", "rollout_max_response_len", "num_rollout",
                            "actor_num_nodes", "actor_num_gpus_per_node", "colocate", "rollout_num_gpus",
                            "rollout_num_gpus_per_engine", "update_weights_interval", "over_sampling_batch_size",
                            "partial_rollout"},
          .count_samples = count_slime_samples};
}

Launcher slime_async_launcher() {
  Launcher launcher = slime_launcher();
  launcher.framework = "slime-async";
  launcher.recognises = [](const Invocation& call) { return is_slime(call) && call.program == "train_async.py"; };
  return launcher;
}

}  // namespace grposim
