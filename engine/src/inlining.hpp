// Hints for the compiler on the hot path.
#pragma once

/// Marks a function that every rollout passes through: all that it calls is inlined, but for the rare paths that are
/// marked noinline. Under the sanitizers that would only slow the build.
#ifdef __SANITIZE_ADDRESS__
#define GRPOSIM_HOT
#else
#define GRPOSIM_HOT [[gnu::flatten]]
#endif
