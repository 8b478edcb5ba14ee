# Configure with clang and the flags in docs/architecture.md, which instrument the libraries too.
grposim_require(Boost libboost-dev libboost-devel 1.74 CONFIG)

foreach(name run_log tracker_records server_log scenario launch_script)
  add_executable(fuzz_${name} ${name}.cpp)
  grposim_compile_options(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE grposim::replay Boost::headers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
