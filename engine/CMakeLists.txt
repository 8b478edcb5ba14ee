grposim_require(Boost libboost-dev libboost-devel 1.74 CONFIG)
grposim_library(engine)
target_link_libraries(grposim_engine PRIVATE Boost::headers)
# A rollout passes through many small functions in many files. As one unit they are inlined.
set_target_properties(grposim_engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Neither changes a result: they only say that nothing reads errno or the floating-point flags.
target_compile_options(grposim_engine PRIVATE -fno-math-errno -fno-trapping-math)
